"""Checked claims: a statement, bound to a commit and to a command that anyone can run to test it.

Nothing runs by itself. A claim is unchecked until someone runs it, and then it stands as its latest run left it.
"""

import re
from collections.abc import Iterable
from functools import partial
from itertools import takewhile
from operator import attrgetter
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from famstore.checks import commits
from famstore.disk import codec
from famstore.disk.jsonl import Line
from famstore.errors import Refused
from famstore.execution import CarryOn, Result, always
from famstore.fam import journal, records
from famstore.fam.folding import Folded, events_in, readable
from famstore.fam.handles import Fam, Writer
from famstore.fam.ledger import Ledger
from famstore.mail import sending
from famstore.text import UNSAFE, headline, short, uncoloured

UNCHECKED, HELD, FAILED = "unchecked", "held", "failed"


class Event(Struct, frozen=True, omit_defaults=True):
    event: Literal["added", "ran"]
    id: str
    actor: str
    ts: records.Time
    text: str = ""
    commit: str = ""
    command: str = ""
    expect: str = ""
    held: bool = False
    result: Result | None = None


class Claim(Struct, frozen=True):
    id: str
    author: str
    ts: float
    text: str
    commit: str
    command: str
    expect: str
    runs: tuple[Event, ...] = ()

    @property
    def summary(self) -> str:
        return headline(self.text)

    @property
    def state(self) -> str:
        return UNCHECKED if not self.runs else HELD if self.runs[-1].held else FAILED

    @property
    def verdict(self) -> str:
        if not self.runs or not (result := self.runs[-1].result):
            return "Nobody has run it."
        unmet = (
            f"passed, but did not print “{self.expect}”"
            if result.passed and self.state == FAILED
            else result.how
        )
        return f"{self.runs[-1].actor} ran it at commit {short(self.commit)}, and the command {unmet}."

    def as_json(self) -> codec.Json:
        fields = {
            name: getattr(self, name)
            for name in ("id", "author", "ts", "text", "commit", "command", "expect", "state")
        }
        return fields | {
            "runs": [{"actor": r.actor, "ts": r.ts, "held": r.held, "result": r.result} for r in self.runs]
        }


def ledger(fam: Fam) -> Ledger[Event]:
    return Ledger(fam.own / "checks.jsonl", Event)


def fold(events: Iterable[Event], before: Iterable[Claim] = ()) -> tuple[Claim, ...]:
    claims = {claim.id: claim for claim in before}
    for e in events:
        if e.event == "added":
            claims.setdefault(e.id, Claim(e.id, e.actor, e.ts, e.text, e.commit, e.command, e.expect))
        elif e.id in claims:
            claims[e.id] = replace(claims[e.id], runs=(*claims[e.id].runs, e))
    return tuple(claims.values())


def every(fam: Fam) -> tuple[Claim, ...]:
    return fold(ledger(fam).events())


def latest(fam: Fam, most: int) -> tuple[Claim, ...]:
    return fold(ledger(fam).since_the_last(most, "added"))


def find(fam: Fam, reference: str) -> Claim:
    events = ledger(fam).mentioning(records.check_reference(reference, "check"))
    return records.by_prefix({claim.id: claim for claim in fold(events)}, reference, "check")


class Doubts(Struct, frozen=True):
    """The log, less the claims that held."""

    claims: tuple[Claim, ...] = ()
    total: int = 0
    """Of all claims."""
    damage: str = ""


def _doubts(fam: Fam, before: Doubts, lines: list[Line]) -> Doubts:
    events, damage = events_in(lines, Event)
    added = {e.id for e in events if e.event == "added"} - (known := {claim.id for claim in before.claims})
    known |= added
    held_before: list[Claim] = []
    for e in (e for e in events if not e.held and e.id not in known):  # it held once, and fails now
        first = next(each for each in events if each.id == e.id)
        held_before += fold(takewhile(first.__ne__, ledger(fam).mentioning(e.id)))
        known.add(e.id)
    claims = (claim for claim in fold(events, (*before.claims, *held_before)) if claim.state != HELD)
    return Doubts(
        tuple(sorted(claims, key=attrgetter("ts"))), before.total + len(added), before.damage or damage
    )


def doubts(fam: Fam) -> Folded[Doubts]:
    return Folded(fam, ledger(fam).path, Doubts, partial(_doubts, fam))


def doubtful(fam: Fam) -> tuple[Claim, ...]:
    """Those that are unchecked, or failed."""
    return readable(doubts(fam), Doubts()).claims


def add(writer: Writer, text: str, command: str, expect: str = "", ref: str = "") -> Claim:
    """Bind a claim to a commit: unless `ref` names one, to that which the writer's checkout is on."""
    fam = writer.writable()
    codec.check_value([text, command, expect], "claim")
    if not text.strip() or not command.strip():
        raise Refused("A claim needs its text, and a command that tests it.")
    if UNSAFE.search(command) or len(command) > 2000:  # whoever runs it must be able to read all of it first
        raise Refused(
            "The command is over 2,000 characters, or holds control characters.", remedy="Commit a script."
        )
    commit, now = commits.resolve(writer, ref or "HEAD"), fam.clock()
    commits.share(writer, commit)
    commits.pin(writer, commit)
    event = Event("added", records.new_id(now), writer.name, now, text, commit, command, expect)
    ledger(fam).append(event)
    journal.record(writer, "assert", "check", event.id, summary=headline(text))
    return fold([event])[0]


def _prints(output: str, expected: str) -> bool:
    """“2 passed” is not in “22 passed”."""
    before = r"(?<!\d)" if expected[:1].isdigit() else ""
    after = r"(?!\d)" if expected[-1:].isdigit() else ""
    return re.search(before + re.escape(expected) + after, uncoloured(output)) is not None


def run(writer: Writer, reference: str, carry_on: CarryOn = always) -> Claim:
    fam = writer.writable()
    claim = find(fam, reference)
    from famstore.checks import runner

    outcome = runner.run_checks(
        writer, claim.commit, [claim.command], None, again=True, on=runner.HERE, carry_on=carry_on
    )
    if outcome.cause:
        raise Refused(f"{outcome.cause}\n{outcome.output}")
    (result,) = outcome.results
    held = result.passed and _prints(result.output, claim.expect)
    ledger(fam).append(Event("ran", claim.id, writer.name, fam.clock(), held=held, result=result.shortened()))
    journal.record(
        writer, "check", "check", claim.id, claim.author, f"{HELD if held else FAILED}: {claim.summary}"
    )
    claim = find(fam, claim.id)
    if not held:
        text = f"Your claim {short(claim.id)} failed: {claim.summary}\n{claim.verdict}"
        sending.notify(writer, claim.author, "check", {"text": text, "check_id": claim.id})
    return claim


def citation(fam: Fam, references: Iterable[str]) -> str:
    """The words with which an entry cites claims. Any mention of a claim's id does as well."""
    return "".join(f"\n\nCites check {short(c.id)}: {c.summary}" for c in (find(fam, r) for r in references))


def cited_in(texts: Iterable[str], claims: Iterable[Claim]) -> list[Claim]:
    mentioned = {word[:8] for text in texts for word in re.findall(r"\b[0-9a-f]{8,32}\b", text)}
    return [claim for claim in claims if short(claim.id) in mentioned]
