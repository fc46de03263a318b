"""Who has been asked to take a task or to review a proposal, so that one agent is asked at a time, and not for
ever.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files
from famstore.errors import Damaged
from famstore.fam.handles import Fam
from famstore.fam.records import Time
from famstore.fam.settings import Settings
from famstore.mail import message
from famstore.proposals.fold import Proposal
from famstore.tasks.task import Task

MOST_OFFERS = 3
UNFINISHED = "Its run ended with the task unfinished."


class Offers(Struct, frozen=True):
    version: str = ""
    """They count only for the task as it was last edited, or for one commit of the proposal."""
    asked: tuple[str, ...] = ()
    message: str = ""
    """The file name of the latest, in the mailbox of the last who was asked."""
    at: Time = 0

    def state(self, fam: Fam) -> str:
        """The folder that the latest is in, if it has not been dealt with."""
        for state in (message.NEW, message.PROCESSING) * 2 if self.message else ():
            if files.exists(message.folder(fam, self.asked[-1], state) / self.message):
                return state
        return ""


def folder(fam: Fam) -> Path:
    return files.inside(fam.own, "offers")


def path(fam: Fam, subject_id: str) -> Path:
    return folder(fam) / f"{subject_id}.json"


def load(fam: Fam, name: str) -> tuple[str, Offers] | None:
    with suppress(Damaged):
        if data := files.read(folder(fam) / name):
            return name.removesuffix(".json"), codec.shaped(codec.decode_object(data), Offers)
    return None


def clear_all_but(fam: Fam, live: Collection[str]) -> None:
    """One that is recent may be of a task that was between two folders as `live` was listed."""
    for name in (name for name in files.names(folder(fam)) if name.removesuffix(".json") not in live):
        if (found := load(fam, name)) and found[1].at < fam.clock() - 60 and not found[1].state(fam):
            files.remove(folder(fam) / name)


def version_of(subject: Task | Proposal) -> str:
    return repr(subject.edited_at) if isinstance(subject, Task) else subject.commit


def current(subject: Task | Proposal, stored: Offers | None) -> Offers:
    return stored if stored and stored.version == version_of(subject) else Offers(version_of(subject))


def takers(
    task: Task, made: Offers, chosen: Settings, agents: Sequence[str], troubled: Sequence[str] = ()
) -> list[str]:
    """Its suggested owner, until that has had its turn or can't work; and then those who implement."""
    owner = task.suggested_owner
    if len(made.asked) >= MOST_OFFERS:
        return []
    if owner in agents and owner not in (*made.asked, *troubled):
        return [owner]
    return [name for name in agents if name == owner or chosen.agent(name).role in ("", "implementer")]


def reviewers(proposal: Proposal, made: Offers) -> list[str]:
    """Those still to be asked. Standing critics come before any other, since only they can lift what they said."""
    if proposal.waits_for_the_operator:
        return []
    critics = [each.actor for each in proposal.standing if each.actor not in proposal.approvals]
    is_short = len(proposal.approvers) < proposal.needed
    wanted = critics or [name for name in proposal.reviewers if is_short and name not in proposal.approvals]
    return [name for name in dict.fromkeys(wanted) if name not in made.asked]
