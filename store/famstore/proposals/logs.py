"""Where proposals are kept: one log each in `.famtui/proposals/`, apart from the mail."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from famstore.disk import files, jsonl
from famstore.disk.codec import Json
from famstore.disk.locks import LockTable
from famstore.drift import dangers
from famstore.errors import Damaged, Refused
from famstore.fam import cache, journal, presence, records
from famstore.fam.handles import Fam, Operator, Writer
from famstore.fam.ledger import Ledger
from famstore.fam.names import OPERATOR, is_name
from famstore.mail import sending
from famstore.mail.message import NEWS
from famstore.proposals import pins
from famstore.proposals.fold import DROPPED, MERGED, OPEN, WITHDRAWN, Event, Proposal, fold
from famstore.tasks import task
from famstore.text import short

_ENDED = ".ended"  # beside a finished log, so that looking at the live ones needn't read it
_UNDONE = {DROPPED: "drop", WITHDRAWN: "withdrawal"}


class Ended(Refused):
    """The proposal is no longer open."""


def folder(fam: Fam) -> Path:
    return fam.own / "proposals"


def ledger(fam: Fam, proposal_id: str) -> Ledger[Event]:
    return Ledger(folder(fam) / f"{proposal_id}.jsonl", Event)


def ids(fam: Fam, *, ended: bool | None = None) -> list[str]:
    """Oldest first."""
    if ended is False:
        return cache.of_folder(fam, "unended", folder(fam), list[str], partial(_ids, fam, False))
    return _ids(fam, ended)


def _ids(fam: Fam, ended: bool | None) -> list[str]:
    names = set(files.names(folder(fam)))
    found = (name.removesuffix(".jsonl") for name in names if name.endswith(".jsonl"))
    return sorted((i for i in found if ended in (None, i + _ENDED in names)), key=lambda i: i[16:])


def last_ended(fam: Fam, most: int) -> list[str]:
    return cache.of_folder(fam, f"ended{most}", folder(fam), list[str], lambda: _ids(fam, True)[-most:])


def read(log: Ledger[Event]) -> Proposal | None:
    if (proposal := fold(log.events())) is None:
        return None
    aside = {event.line for event in proposal.history if event.event == "set aside" and event.line}
    return replace(proposal, unreadable={n: cause for n, cause in log.unreadable.items() if n not in aside})


def find(fam: Fam, reference: str) -> Proposal:
    is_whole = records.is_own_id(reference) and files.exists(ledger(fam, reference).path)
    log = ledger(
        fam,
        reference
        if is_whole
        else records.by_prefix({each: each for each in ids(fam)}, reference, "proposal"),
    )
    if (proposal := read(log)) is None:
        raise Damaged(
            f"{log.path} is damaged: {log.damage or 'it has no submission'}.", remedy="Submit it again."
        )
    return proposal


def every(fam: Fam, *, ended: bool | None = None) -> list[Proposal]:
    return [proposal for each in ids(fam, ended=ended) if (proposal := read(ledger(fam, each)))]


def note_task(fam: Fam, task_id: str, proposal_id: str) -> None:
    """Before the proposal's log is written, so that what waits on the task can't miss it."""
    jsonl.append(task.proposals_path(fam, task_id), {"proposal": proposal_id})


class Reader:
    """Kept between looks, it folds a log again only when that has changed."""

    def __init__(self, fam: Fam) -> None:
        self._fam = fam
        self._known: dict[str, tuple[Ledger[Event], object, Proposal | None]] = {}

    def read(self, proposal_id: str) -> tuple[Ledger[Event], Proposal | None]:
        log, events, found = self._known.get(proposal_id) or (ledger(self._fam, proposal_id), None, None)
        if (found is None or found.state in (OPEN, DROPPED)) and (log.events() is not events or log.damage):
            self._known[proposal_id] = (log, log.events(), found := read(log))
        return log, found

    def get(self, proposal_id: str) -> Proposal | None:
        return self.read(proposal_id)[1] if is_name(proposal_id) else None

    def open(self) -> list[Proposal]:
        return [one for one in map(self.get, ids(self._fam, ended=False)) if one and one.state == OPEN]

    def of_task(self, task_id: str) -> list[Proposal]:
        named = (
            str(line.get("proposal")) for line in jsonl.newest_first(task.proposals_path(self._fam, task_id))
        )
        return list(filter(None, map(self.get, named)))[::-1]

    def with_their_needs(
        self, opened: Sequence[Proposal]
    ) -> tuple[dict[str, Proposal], dict[str, task.Task]]:
        """By id: these with the ended proposals that they need, and the tasks that have no change to give."""
        found = {one.id: one for one in opened}
        held = {other for one in opened for other in one.revision.holds} - found.keys()
        found |= {one.id: one for one in map(self.get, held) if one}
        needed = {
            each
            for one in found.values()
            for each in (one.revision.after if one.state == OPEN else one.tasks)
        }
        lacking = {}
        for task_id in needed.difference(*(one.tasks for one in opened)):
            found |= (made := {one.id: one for one in self.of_task(task_id)})
            with suppress(Refused):
                if not any(one.state == MERGED for one in made.values()):
                    lacking[task_id] = task.find(self._fam, task_id)
        return found, lacking


def find_open(fam: Fam, reference: str) -> Proposal:
    if (proposal := find(fam, reference)).state != OPEN:
        raise Ended(
            f"Change {short(proposal.id)} is {proposal.state}.", remedy="Nothing more can be done with it."
        )
    return proposal


def event(writer: Writer, kind: Any, **fields: Any) -> Event:
    now = writer.fam.clock()
    return Event(event=kind, id=records.new_id(now), actor=writer.name, ts=now, **fields)


@contextmanager
def changing(writer: Writer, reference: str) -> Iterator[tuple[Proposal, jsonl.Appender]]:
    """An open proposal as it is under its log's lock, so that a rule checked here still holds at the append."""
    fam = writer.writable()
    proposal_id = find_open(fam, reference).id
    with ledger(fam, proposal_id).locked() as log:
        yield find_open(fam, proposal_id), log


def note_result(writer: Writer, done: task.Task) -> None:
    """What an author says on completing a task goes with that task's change."""
    said = done.result if isinstance(done.result, dict) else {"text": done.result}
    text = dangers.masked("\n".join(each for each in said.values() if isinstance(each, str)).strip()[:8000])
    for one in Reader(writer.fam).of_task(done.id) if text else ():
        if one.author == writer.name and text not in one.notes:
            with suppress(Refused), changing(writer, one.id) as (_, log):
                log.append(event(writer, "noted", commit=one.commit, text=text))


def _mark_ended(fam: Fam, proposal_id: str) -> None:
    with suppress(Refused):
        fam.write(folder(fam) / f"{proposal_id}{_ENDED}", b"")


def take_back(operator: Operator, proposal_id: str, event_id: str) -> str:
    """Undo a drop or a send-back. If the proposal has moved on since, it gives how."""
    fam = operator.writable()
    with ledger(fam, proposal_id).locked() as log:
        now = find(fam, proposal_id)
        made = next((each for each in now.history if each.id == event_id), None)
        if (
            not made
            or made.commit not in ("", now.commit)
            or now.state != (made.event if made.event in (DROPPED, WITHDRAWN) else OPEN)
        ):
            return f"{now.author} has revised it since" if now.state == OPEN else f"it is {now.state}"
        if any(task.find(fam, each).retried_at > made.ts for each in now.tasks):
            return "its task is being tried again"
        files.remove(folder(fam) / f"{proposal_id}{_ENDED}")  # first, or a kill would hide an open proposal
        log.append(event(operator, "undone", commit=now.commit, addresses=(event_id,)))
    words = f"operator has undone the {_UNDONE.get(made.event, 'send-back')}."
    if now.author != OPERATOR:
        sending.notify(operator, now.author, "proposal", notice(fam, now, words, asks=False), quiet=NEWS)
    return ""


def notice(fam: Fam, proposal: Proposal, words: str, *, asks: bool) -> Json:
    """The payload of a message about it. One that asks for something names its task, whose cost that is."""
    payload: Json = {"text": f"Change {short(proposal.id)} ({proposal.summary}): {words}"}
    payload |= {"proposal_id": proposal.id, "commit": proposal.commit}
    with suppress(Refused):
        if asks and proposal.tasks:
            payload |= {"task_id": proposal.tasks[0], "task": task.find(fam, proposal.tasks[0]).summary}
    return payload | {"asks": True} if asks else payload


def how_to_revise(proposal: Proposal) -> str:
    name = short(proposal.id)
    return f"Mend it, commit, and run `famtui proposal revise {name} HEAD`." + (
        f' If it is right as it is, say why: `famtui proposal explain {name} "…"`.'
        * bool(proposal.feedback or (proposal.holds and not proposal.reason))
    )


def speaker(writer: Writer, action: str) -> str:
    """Who a notice says has acted. An author's own loop may be what noticed a fault."""
    is_famtuis = action in ("test", "hold", "relay", "withhold") or (
        action == "reject" and writer.name != OPERATOR
    )
    return "the train" if action == "return" else "famtui" if is_famtuis else writer.name


def ask_author(
    writer: Writer, proposal: Proposal, words: str, output: str = "", feedback: Sequence[Event] = ()
) -> None:
    """The one notice that wakes. A change that has come back too often waits for the operator instead."""
    if proposal.author != OPERATOR and not proposal.waits_for_the_operator:
        gap = "\n" if "\n" in words else " "
        ask = notice(writer.fam, proposal, words + gap + how_to_revise(proposal), asks=True)
        ask |= {"output": output} if output else {}
        ask |= {"feedback": [each.id for each in feedback]} if feedback else {}
        sending.notify(writer, proposal.author, "proposal", ask, even_to_itself=True)


def announce(
    writer: Writer,
    proposal_id: str,
    action: str,
    news: str,
    *,
    sends_back: bool = False,
    output: str = "",
    **detail: object,
) -> Proposal:
    """Only a step that sends it back wakes anyone: its author. A loop asks for each review itself.

    Otherwise it is news, for those who have had a part in it, and for reviewers who have no loop.
    """
    fam, proposal = writer.fam, find(writer.fam, proposal_id)
    if proposal.state != OPEN:
        _mark_ended(fam, proposal_id)
    if proposal.state == MERGED:
        pins.let_go(fam, proposal)
    journal.record(writer, action, "proposal", proposal_id, proposal.author, proposal.summary, **detail)
    words = f"{speaker(writer, action)} {news}"
    critics, table = [critique.actor for critique in proposal.standing], LockTable()
    if action in ("submit", "revise", "explain"):
        agents = [
            name for name in (*critics, *proposal.reviewers) if name != OPERATOR
        ]  # who has a row instead
        sending.call(writer, agents, "proposal", notice(fam, proposal, words, asks=False))
        return proposal
    unlooped = (name for name in proposal.reviewers if not presence.is_seated(fam, name, "loop", table))
    people = dict.fromkeys([proposal.author, *critics, *proposal.approvals, *unlooped])
    people.pop(OPERATOR, None)
    if sends_back and writer.name != proposal.author:
        ask_author(writer, proposal, words, output)
    if (
        sends_back or action in ("return", "reject", "hold", "relay")
    ) and not proposal.waits_for_the_operator:
        people.pop(proposal.author, None)
    sending.notify(writer, list(people), "proposal", notice(fam, proposal, words, asks=False), quiet=NEWS)
    return proposal
