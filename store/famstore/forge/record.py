"""The pull request as famtui last knew it. Each step is noted before it is taken, so none is taken twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from famstore.checkouts import train
from famstore.disk import codec, files, locks
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.forge import facts
from famstore.forge.facts import Check
from famstore.text import listed, one_line, span

REFS = f"{train.PINS}/pull"
"""Under it, each head that the pull request has had."""
CHANGES_CI = "It changes CI's configuration, which would run with the repo's secrets."
_WATCHED_AFTER_CLOSING, _STALE_AFTER = 7 * 86400, 120


class Part(Struct, frozen=True):
    """One change, as a head has it."""

    proposal: str
    revision: str
    commit: str
    has_landed: bool = False
    """By hand, so that it is beneath the train."""


class Head(Struct, frozen=True):
    commit: str
    base: str
    parts: tuple[Part, ...]
    passed: tuple[str, ...] = ()
    """The names of the checks that passed on it."""

    @property
    def changes(self) -> set[tuple[str, str]]:
        return {(each.proposal, each.revision) for each in self.parts if not each.has_landed}


class Remark(Struct, frozen=True):
    """A comment that no agent could be given."""

    key: str
    author: str
    text: str
    ts: Time
    where: str = ""
    url: str = ""
    is_unsure: bool = False
    """The forge would not say whether its author can write."""

    @property
    def summary(self) -> str:
        return one_line(self.text, 200)


class Trouble(Struct, frozen=True):
    problem: str
    since: Time
    tries: int = 1
    may_pass: bool = False
    not_before: Time = 0
    """When the forge's rate limit ends."""
    at: Time = 0


class Pull(Struct, frozen=True, kw_only=True):
    address: str = ""
    """The repo's, on the web."""
    branch: str = ""
    trunk: str = ""
    number: int = 0
    url: str = ""
    state: str = ""
    title: str = ""
    """The one that famtui gave it."""
    heads: tuple[Head, ...] = ()
    head: str = ""
    """The one of those that the forge has."""
    checks: str = facts.NO_CHECKS
    failing: tuple[Check, ...] = ()
    blamed: tuple[str, ...] = ()
    """The names of those that have gone to a change's author."""
    conflicts: tuple[str, ...] = ()
    """The files in which it conflicts with its trunk."""
    verdicts: dict[str, str] = {}
    seen: tuple[str, ...] = ()
    """The keys of the comments that have been dealt with."""
    remarks: tuple[Remark, ...] = ()
    changed_at: Time = 0
    asked_at: Time = 0
    described: str = ""
    """The head that its description is of."""
    described_at: Time = 0
    trouble: Trouble | None = None
    """In asking the forge."""
    refusal: Trouble | None = None
    """Of the last push."""

    @property
    def name(self) -> str:
        return f"pull request #{self.number}" if self.number else "the pull request"

    @property
    def is_open(self) -> bool:
        return self.state == facts.OPEN

    def is_followed(self, now: float) -> bool:
        """A closed one may be opened again, and a push that was killed may have opened one."""
        is_recent = now - self.changed_at < _WATCHED_AFTER_CLOSING
        return self.is_open or (bool(self.head) and self.state != facts.MERGED and is_recent)

    def head_at(self, commit: str) -> Head | None:
        return next((each for each in reversed(self.heads) if each.commit == commit), None)

    @property
    def changes(self) -> set[tuple[str, str]]:
        """The id and commit of each that the forge has."""
        return found.changes if (found := self.head_at(self.head)) else set()

    def carries(self, state: train.Train) -> bool:
        is_current = self.described == self.head and (not self.conflicts or state.commit == self.head)
        return self.is_open and is_current and self.changes == state.by_change.keys()

    def who(self, verdict: str) -> list[str]:
        return [name for name, each in self.verdicts.items() if each == verdict]

    def in_words(self) -> str:
        """Of an open one: its CI and its reviews."""
        ci = {facts.PASSED: "CI passes", facts.FAILING: "CI fails", facts.PENDING: "CI is running"}
        approving, objecting = (
            one_line(listed(self.who(each), 3), 80) for each in (facts.APPROVED, facts.OBJECTED)
        )
        review = (
            f"{objecting} asked for changes"
            if objecting
            else f"{approving} approved"
            if approving
            else "no review yet"
        )
        state = f"it conflicts with {self.trunk}" if self.conflicts else ci.get(self.checks, "no CI result")
        return f"{state}, {review}"

    def told(self, now: float) -> str:
        """A sentence, or nothing if none has been opened."""
        state = f"open: {self.in_words()}" if self.is_open else self.state
        is_old = self.is_open and now - self.asked_at > _STALE_AFTER
        when = f" That was {span(now - self.asked_at)} ago: the console, or a night, follows it." * is_old
        return f"Pull request #{self.number} is {state}.{when} {self.url}" * bool(self.number)

    def as_json(self) -> codec.Json | None:
        shown = {
            name: getattr(self, name)
            for name in ("number", "url", "state", "checks", "branch", "head", "asked_at")
        }
        trouble = self.refusal or self.trouble
        return (
            shown | {"reviews": self.verdicts, "problem": trouble and trouble.problem}
            if self.number
            else None
        )


def path(fam: Fam) -> Path:
    return files.inside(train.home(fam), "pull.json")


def read(fam: Fam) -> Pull:
    return codec.load(path(fam), Pull) or Pull()


def write(fam: Fam, pull: Pull) -> Pull:
    if pull != read(fam):
        fam.write(path(fam), codec.encode(pull, indent=2))
    return pull


@contextmanager
def changing(fam: Fam) -> Iterator[Pull]:
    """One process at a time talks to the forge about it."""
    files.make_folder(folder := train.home(fam) / "forge")
    with locks.locked(folder):
        yield read(fam)
