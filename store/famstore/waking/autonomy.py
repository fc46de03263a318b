"""What an agent may do alone, in words that fit every program. Each program's module translates them.

An allow list is no sandbox: a check command runs code that the agent wrote.
"""

import re
from pathlib import Path

from msgspec import Struct

from famstore.checks.commits import PINS
from famstore.disk import files
from famstore.fam import manifest, repo, settings
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout
from famstore.fam.settings import Settings
from famstore.waking import permissions, status
from famstore.waking.workplace import Workplace

WORK, MAIL = "work", "mail"
# None of these names another branch to change, reaches a remote, or runs a command that it is given.
GIT = (
    *(
        "status",
        "diff",
        "log",
        "show",
        "blame",
        "ls-files",
        "rev-parse",
        "merge-base",
        "branch --show-current",
    ),
    *("add", "rm", "mv", "restore", "checkout --", "reset", "commit", "revert", "cherry-pick", "merge"),
)
FAMTUI = (
    *("whoami", "status", "search", "who-has", "prime", "guide", "context", "intent", "--help"),
    *("send", "recv", "peek", "wait", "ack", "nack", "seen", "show", "inbox", "thread", "sent", "group"),
    *(
        "task",
        "session",
        "proposal",
        "check add",
        "check show",
        "check list",
        "contract",
        "drift",
        "note",
        "recall",
    ),
)
NEVER = tuple((f"git {verb}", "--output") for verb in ("diff", "log", "show", "blame"))
"""Commands that are allowed, each with an option that would let it write anywhere."""
_PART = re.compile(r"""(?:[^'"\\;&|\n]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|(?<=[<>])&)+""")


class Grants(Struct, frozen=True):
    level: str
    """`work`, `mail`, or empty for an agent that keeps its program's own defaults."""
    allow: tuple[str, ...] = ()
    """The operator's further commands, by their first words."""
    checks: tuple[str, ...] = ()
    """The parts of the profiles' commands, each exactly."""

    @property
    def everyday(self) -> tuple[str, ...]:
        """What `work` allows, by first words."""
        commands = (*(f"git {words}" for words in GIT), *(f"famtui {words}" for words in FAMTUI))
        return commands if self.level == WORK else ()


def of(chosen: Settings, actor: str, place: Workplace) -> Grants:
    """With no worktree of its own an agent has nowhere to work, so `work` is then `mail`."""
    agent = chosen.agent(actor)
    level = MAIL if agent.autonomy == WORK and not place.own else agent.autonomy
    commands = (command for profile in chosen.profiles.values() for command in profile.commands)
    parts = (part.strip() for command in commands for part in _PART.findall(command))
    return Grants(level, agent.allow, tuple(dict.fromkeys(filter(None, parts))) if level == WORK else ())


def how_to_grant_work(actor: str) -> str:
    return (
        f"No autonomy is set for {actor}, so its loop can't commit. To let it edit, test and commit: "
        f"famtui init --agents {actor} --autonomy work"
    )


def fam_access(fam: Fam) -> dict[Path, bool]:
    """For a sandbox in which the CLI works: each path, and whether it is writable.

    What grants authority is read-only. Its folder is listed too, which makes that a mount, so that it can't be
    renamed and replaced.
    """
    guarded = (settings.path(fam), fam.root / manifest.FILE, status.home(fam), permissions.home(fam))
    return {fam.root: True, fam.own: True} | dict.fromkeys(guarded, False)


def git_access(own: Checkout) -> dict[Path, bool]:
    """The same, for committing on its branch and pinning a commit. What says whose it is stays as it is."""
    head = repo.read_line(own.git_dir / "HEAD")
    branches = Path(head.removeprefix("ref: ")).parent if head.startswith("ref: refs/heads/") else None
    if files.exists(own.common_dir / "reftable"):
        shared = [Path("reftable")]
    else:
        shared = [Path(PINS), *([branches, "logs" / branches] if branches else [])]
    shared += [Path("objects"), *([Path("lfs")] if files.exists(own.common_dir / "lfs") else [])]
    guarded = ("commondir", "gitdir", repo.ACTOR_FILE, "config", "config.worktree", "hooks")
    return (
        {own.git_dir: True}
        | {own.common_dir / path: True for path in shared}
        | {own.git_dir / name: False for name in guarded if files.exists(own.git_dir / name)}
    )
