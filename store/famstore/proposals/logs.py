"""Where proposals are kept: one log each in `.famtui/proposals/`, apart from the mail."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from famstore.disk import files, jsonl
from famstore.disk.codec import Json
from famstore.errors import Damaged, Refused
from famstore.fam import journal, records, settings
from famstore.fam.handles import Fam, Writer
from famstore.fam.ledger import Ledger
from famstore.mail import sending
from famstore.proposals import gate, prospects
from famstore.proposals.fold import OPEN, Event, Proposal, fold
from famstore.text import short

_ENDED = ".ended"  # beside a finished log, so that looking at the live ones needn't read it


def folder(fam: Fam) -> Path:
    return fam.own / "proposals"


def ledger(fam: Fam, proposal_id: str) -> Ledger[Event]:
    return Ledger(folder(fam) / f"{proposal_id}.jsonl", Event)


def ids(fam: Fam, *, ended: bool | None = None) -> list[str]:
    """Oldest first."""
    names = set(files.names(folder(fam)))
    found = (name.removesuffix(".jsonl") for name in names if name.endswith(".jsonl"))
    return sorted((i for i in found if ended in (None, i + _ENDED in names)), key=lambda i: i[16:])


def read(log: Ledger[Event]) -> Proposal | None:
    if (proposal := fold(log.events())) is None:
        return None
    aside = {event.line for event in proposal.history if event.event == "set aside" and event.line}
    return replace(proposal, unreadable={n: cause for n, cause in log.unreadable.items() if n not in aside})


def find(fam: Fam, reference: str) -> Proposal:
    log = ledger(fam, records.by_prefix({each: each for each in ids(fam)}, reference, "proposal"))
    if (proposal := read(log)) is None:
        raise Damaged(
            f"{log.path} is damaged: {log.damage or 'it has no submission'}.", remedy="Submit it again."
        )
    return proposal


def every(fam: Fam, *, ended: bool | None = None) -> list[Proposal]:
    return [proposal for each in ids(fam, ended=ended) if (proposal := read(ledger(fam, each)))]


def judged(fam: Fam, proposal: Proposal) -> gate.Gate:
    return all_judged(fam, [proposal])[0]


def all_judged(fam: Fam, proposals: Sequence[Proposal]) -> list[gate.Gate]:
    standing = prospects.of(fam, [proposal for proposal in proposals if proposal.state == OPEN])
    return [gate.gate(one, settings.load(fam), fam.clock(), standing.get(one.commit)) for one in proposals]


def as_json(fam: Fam, proposal: Proposal) -> Json:
    return gate.as_json(proposal, judged(fam, proposal))


def find_open(fam: Fam, reference: str) -> Proposal:
    if (proposal := find(fam, reference)).state != OPEN:
        raise Refused(
            f"Proposal {short(proposal.id)} is {proposal.state}.", remedy="Nothing more can be done with it."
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


def mark_ended(fam: Fam, proposal_id: str) -> None:
    with suppress(Refused):
        fam.write(folder(fam) / f"{proposal_id}{_ENDED}", b"")


def announce(writer: Writer, proposal_id: str, action: str, news: str) -> Proposal:
    """Reviewers and author hear of each step by mail, as does anyone whose critique stands."""
    fam, proposal = writer.fam, find(writer.fam, proposal_id)
    if proposal.state != OPEN:
        mark_ended(fam, proposal_id)
    journal.record(writer, action, "proposal", proposal_id, proposal.author, proposal.summary)
    text = f"Proposal {short(proposal_id)} ({proposal.summary}): {writer.name} {news}"
    people = [proposal.author, *proposal.reviewers, *(critique.actor for critique in proposal.standing)]
    sending.notify(
        writer, people, "proposal", {"text": text, "proposal_id": proposal_id, "commit": proposal.commit}
    )
    return proposal
