"""Git for an agent on another machine, through the key that starts its server. It can push only its own branch."""

from famstore import git
from famstore.checkouts import train
from famstore.disk import files
from famstore.errors import Refused
from famstore.execution import Job
from famstore.fam import registry, repo, settings
from famstore.fam.handles import Agent

_SERVICES = ("git-receive-pack", "git-upload-pack")


def git_service(agent: Agent, asked: str) -> Job:
    """What to run for the command that its SSH client asked for, whatever its path."""
    fam, service = agent.writable(), asked.partition(" ")[0]
    if service not in _SERVICES:
        raise Refused(
            "This key serves git's own fetch and push, and not Git LFS.",
            remedy="Send large files another way.",
        )
    home = registry.operator_checkout(fam)
    own, branch = registry.agent_worktrees(fam).get(agent.name, home), repo.branch_of(agent.name)
    shown = [f"refs/heads/{branch}"]
    if service == "git-upload-pack":
        shown += [
            f"refs/heads/{git.branch(home.top)}",
            "refs/heads/agent",
            f"refs/heads/{train.BRANCH}",
            "refs/tags",
            train.PROPOSED,
        ]
    elif own == home and git.branch(home.top) == branch:
        raise Refused(f"The operator has {branch} checked out.", remedy="Ask them to leave it.")
    elif (
        own != home and settings.load(fam).sandbox.enabled and not files.exists(own.git_dir / git.GUARD_FILE)
    ):
        from famstore.sandbox import guarding

        guarding.guard(
            fam, own, git.config(own.top), nests=False
        )  # its files follow the push, through any filter
    chosen = ["transfer.hideRefs=refs", *(f"transfer.hideRefs=!{ref}" for ref in shown)]
    chosen += ["receive.fsckObjects=true", "receive.denyCurrentBranch=updateInstead", "receive.autoGC=false"]
    return git.job(
        own.top if service == "git-receive-pack" else home.top,
        service.removeprefix("git-"),
        ".",
        settings=chosen,
    )
