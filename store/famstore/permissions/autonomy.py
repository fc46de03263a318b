"""What an agent may do alone, in words that fit every program. Each program's module translates them.

The lists are for `mail`, and for `work` with the sandbox off. They confine nothing: a check runs the agent's code.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct

from famstore.fam.settings import Settings, is_plain
from famstore.team.workplace import Workplace
from famstore.text import UNSAFE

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
    *("whoami", "status", "search", "who-has", "prime", "guide", "context", "intent", "help", "--help"),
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
        "plan",
        "train show",
        "run list",
        "run show",
        "permission list",
        "worker list",
    ),
)
_PART = re.compile(r"""(?:[^'"\\;&|\n]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|(?<=[<>])&)+""")


class Grants(Struct, frozen=True):
    level: str
    """`work`, `mail`, or empty for an agent that keeps its program's own defaults."""
    allow: tuple[str, ...] = ()
    """The operator's further commands, by their first words."""
    checks: tuple[str, ...] = ()
    """The parts of the profiles' commands, each exactly."""
    is_confined: bool = False

    @property
    def is_free(self) -> bool:
        """In the sandbox, `work` means any command."""
        return self.is_confined and self.level == WORK

    @property
    def everyday(self) -> tuple[str, ...]:
        """What `work` allows, by first words."""
        commands = (*(f"git {words}" for words in GIT), *(f"famtui {words}" for words in FAMTUI))
        return commands if self.level == WORK else ()

    def allows(self, words: str) -> bool:
        return self.is_free or any(
            f"{words} ".startswith(f"{start} ") for start in (*self.everyday, *self.allow)
        )


def never(own_files: Sequence[str]) -> list[tuple[str, str]]:
    """Allowed commands, each with a word that would let it write anywhere, or over the program's own files."""
    anywhere = ("diff", "log", "show", "blame", "revert", "cherry-pick")
    moving = ("mv", "rm", "restore", "checkout")
    return [
        *((f"git {verb}", "--output") for verb in anywhere),
        *((f"git {verb}", name) for verb in moving for name in own_files),
    ]


def parts(command: str) -> list[str]:
    return [part.strip() for part in _PART.findall(command) if part.strip()]


def _of(chosen: Settings, actor: str, level: str) -> Grants:
    checks = dict.fromkeys(part for command in chosen.commands for part in parts(command))
    return Grants(
        level, chosen.agent(actor).allow, tuple(checks) if level == WORK else (), chosen.sandbox.enabled
    )


def of(chosen: Settings, actor: str, place: Workplace) -> Grants:
    """With no worktree of its own an agent has nowhere to work, so `work` is then `mail`."""
    level = chosen.agent(actor).autonomy
    return _of(chosen, actor, MAIL if level == WORK and not place.own else level)


def lacking(chosen: Settings, actor: str, command: str, level: str = "") -> list[str]:
    """What `allow` would need for this command: the plain first words of each part that nothing allows yet."""
    grants = _of(chosen, actor, level or chosen.agent(actor).autonomy)
    unchecked = (part for part in parts(command) if part not in grants.checks)
    heads = (" ".join(takewhile(is_plain, part.split())) or part for part in unchecked)
    return list(dict.fromkeys(head for head in heads if head.split()[0] != "cd" and not grants.allows(head)))


def to_allow(chosen: Settings, actor: str, command: str) -> list[str] | None:
    """The same, if that lets nothing through but these very words and more after them. Otherwise None."""
    needed = lacking(chosen, actor, command)
    whole = {" ".join(part.split()) for part in parts(command)}
    is_exact = all(
        each in whole and is_plain(each) and not UNSAFE.search(each) and len(each) < 200 for each in needed
    )
    return needed if is_exact else None


def how_to_grant_work(actor: str) -> str:
    return (
        f"No autonomy is set for {actor}, so its loop can't commit. To let it edit, test and commit: "
        f"famtui init --agents {actor} --autonomy work"
    )


def shortfall(chosen: Settings, actor: str) -> str:
    """What the settings keep an agent's program from doing, though the operator may expect it."""
    agent = chosen.agent(actor)
    if agent.exec or not agent.program:
        return ""
    if not agent.autonomy:
        return how_to_grant_work(actor)
    if agent.autonomy == WORK and not _of(chosen, actor, WORK).checks:
        return f"No test command is set for {actor} to run. Name it under [profiles.default]: famtui config"
    return ""
