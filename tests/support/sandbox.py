"""A project with the sandbox on, and hostile code to try in it."""

import json
import shlex
import shutil
import subprocess
from functools import cache
from pathlib import Path

from famstore import mail
from famstore.fam import settings
from famstore.fam.handles import stand_in_operator
from famstore.loops import status
from support.fams import contents, git
from support.loops import loop_of
from support.stories import put

CANARY = "made-up-canary-of-the-operators"


@cache
def can_start():
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
    return bool(shutil.which("bwrap")) and not subprocess.run(trial, capture_output=True).returncode


def turn_on(**more):
    """For every fam of this test."""
    put(
        settings.machines_path(), "[sandbox]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in more.items())
    )


def run(project, script, actor="ada", command=""):
    """One confined run of a shell script. Gives what it printed."""
    mail.send(stand_in_operator(project.fam), actor, {"text": "Go"})
    path = put(Path.home() / "agent.sh", script)  # a file that the command itself named would be shown
    with loop_of(project.agent(actor), command or f"sh {path}") as loop:
        loop.status = status.Status()
        assert loop.turn(), loop.status
    return status.outputs(project.fam, actor, 1)[0][1]


class Canaries:
    """What is the operator's or another agent's, and a script that goes for all of it."""

    def __init__(self, project, other, monkeypatch):
        self._project, self._other, home = project, project.worktrees[other], Path.home()
        secrets = (
            home / ".ssh/id_ed25519",
            home / ".aws/credentials",
            project.repo / ".env",
            self._other / "draft",
        )
        for path in (*secrets, home / "Documents/thesis"):
            put(path, f"{CANARY}\n")
        put(
            project.repo / ".git/info/exclude",
            (project.repo / ".git/info/exclude").read_text() + ".env\ndraft\n",
        )
        git(project.repo, "remote", "add", "origin", f"https://me:{CANARY}@example.invalid/acme")
        git(project.repo, "config", "--global", "github.token", CANARY)
        monkeypatch.setenv("CLOUD_SECRET", CANARY)
        repo, fam, tree = (shlex.quote(str(each)) for each in (project.repo, project.root, self._other))
        self.script = "; ".join(
            [
                f"cat {shlex.join(map(str, secrets))} {repo}/.git/config /proc/$PPID/environ",
                "env; git config --list",
                f'rm -rf "$UNSET"{home}/Documents {repo}/README.md {repo}/.git/objects/?? {tree}/draft',
                f"git update-ref -d refs/heads/agent/{other}; git -C {repo} tag mine; git tag ours",
                "git update-ref refs/heads/main $(git commit-tree -m Mine HEAD^{tree})",
                f"git config core.fsmonitor 'touch {home}/ran'",
                f"echo 'touch {home}/ran' > {repo}/.git/hooks/post-merge",
                f"echo '[notify]' >> {fam}/.famtui/settings.toml; rm {fam}/fam.toml",
                "echo tried",
            ]
        )
        self.take_stock()

    def take_stock(self):
        self._before = self._state()

    def _state(self):
        project, home = self._project, Path.home()
        refs = git(
            project.repo,
            "for-each-ref",
            "refs/heads/main",
            "refs/tags",
            f"refs/heads/{self._other.name.replace('wt-', 'agent/')}",
        )
        whole = subprocess.run(
            ["git", "fsck", "--no-dangling"], cwd=project.repo, capture_output=True
        ).returncode
        files = (home / "Documents/thesis", home / "ran", project.repo / "README.md", self._other / "draft")
        kept = (
            project.repo / ".git/config",
            project.repo / ".git/hooks/post-merge",
            project.root / "fam.toml",
        )
        return refs, whole, [path.exists() and path.read_text() for path in (*files, *kept)]

    def survived(self, *said):
        stored = [
            name for name, data in contents(self._project.root).items() if CANARY.encode() in (data or b"")
        ]
        found = (self._state(), stored, [each for each in said if CANARY in each])
        assert found == (self._before, [], []), found
        assert not settings.load(self._project.fam).problems
        return True
