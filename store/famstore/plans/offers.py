"""Who has been asked to take a task or review a change. One agent is asked at a time, and not for ever."""

from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.mail import message
from famstore.proposals.fold import Proposal
from famstore.tasks.task import Task

UNFINISHED = "Its run ended with the task unfinished."


class Offers(Struct, frozen=True):
    version: str = ""
    """They count only for the task as it was last edited, or for one review of a commit."""
    asked: tuple[str, ...] = ()
    message: str = ""
    """The file name of the latest, in the mailbox of the last who was asked."""
    at: Time = 0

    def state(self, fam: Fam) -> str:
        """The folder that the latest is in, if it has not been dealt with."""
        states = (
            (message.NEW, message.PROCESSING) * 2 if self.message else ()
        )  # twice, since it may be moving
        return next(
            (s for s in states if files.exists(message.folder(fam, self.asked[-1], s) / self.message)), ""
        )


def folder(fam: Fam) -> Path:
    return files.inside(fam.own, "offers")


def path(fam: Fam, subject_id: str) -> Path:
    return folder(fam) / f"{subject_id}.json"


def load(fam: Fam, name: str) -> tuple[str, Offers] | None:
    return (name.removesuffix(".json"), made) if (made := codec.load(folder(fam) / name, Offers)) else None


def clear_all_but(fam: Fam, live: Collection[str]) -> None:
    """One that is recent may be of a task that was between two folders as `live` was listed."""
    for name in (name for name in files.names(folder(fam)) if name.removesuffix(".json") not in live):
        if (found := load(fam, name)) and found[1].at < fam.clock() - 60 and not found[1].state(fam):
            files.remove(folder(fam) / name)


def current(subject: Task | Proposal, stored: Offers | None) -> Offers:
    version = (
        repr(subject.edited_at)
        if isinstance(subject, Task)
        else subject.commit + "+" * subject.reviews_voided
    )
    return stored if stored and stored.version == version else Offers(version)
