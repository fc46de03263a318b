"""The rest of a year's work: runs, proposals, checks, notes, contracts and alerts."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from famstore.checks import claims
from famstore.contracts.contract import CONSUMED, Contract
from famstore.disk import codec
from famstore.drift import alerts
from famstore.execution import Result
from famstore.fam import records
from famstore.notes import note
from famstore.proposals import fold
from famstore.runs import record

if TYPE_CHECKING:
    from bench.stores import Builder

_COMMIT = "5e" * 20
_PASSED = Result(command="make test", code=0, timed_out=False, output="212 passed in 14.2s")


def _runs(build: "Builder", times: list[float]) -> None:
    for ts in times:
        run = record.Record(
            id=records.new_id(ts),
            actor=build.anyone(),
            state=record.DONE,
            started_at=ts,
            ended_at=ts + 300,
            program="claude",
            about=build.text(8),
            tokens_in=90_000,
            tokens_out=3000,
            cost_usd=0.15,
            summary=build.text(12),
        )
        build.log(f".famtui/runs/{record.day(ts)}/runs.jsonl", run)


def _merged(build: "Builder", ts: float) -> Iterator[fold.Event]:
    first = fold.Event(event="submitted", id=records.new_id(ts), actor="ada", ts=ts, commit=_COMMIT)
    yield replace(first, text=build.text(8), reviewers=("bo",), paths=("src/parser.py",))
    yield replace(first, event="approved", id=records.new_id(ts), actor="bo")
    yield replace(
        first, event="evaluated", id=records.new_id(ts), commands=("make test",), results=(_PASSED,)
    )
    yield replace(first, event="merged", id=records.new_id(ts), actor="operator", merge_commit=_COMMIT)


def _proposals(build: "Builder", times: list[float]) -> None:
    for ts in times:
        events = list(_merged(build, ts))
        log = b"".join(codec.encode(event) + b"\n" for event in events)
        build.put(".famtui/proposals", f"{events[0].id}.jsonl", log, ts)
        build.put(".famtui/proposals", f"{events[0].id}.ended", b"", ts)


def _checks(build: "Builder", times: list[float]) -> None:
    """Nobody has run the last 20."""
    for ts in times:
        added = claims.Event(
            "added", records.new_id(ts), build.anyone(), ts, build.text(8), _COMMIT, "make test"
        )
        build.log(".famtui/checks.jsonl", added)
        if ts < times[-20]:
            build.log(
                ".famtui/checks.jsonl", claims.Event("ran", added.id, "bo", ts, held=True, result=_PASSED)
            )


def _notes(build: "Builder", times: list[float]) -> None:
    """Five are locked, and a third have been recalled."""
    for number, ts in enumerate(times):
        ids = (records.new_id(ts),)
        build.log(
            ".famtui/notes.jsonl", note.Event("added", ids, build.anyone(), ts, build.text(15), number < 5)
        )
        if number % 3 == 0:
            build.log(".famtui/notes.jsonl", note.Event("recalled", ids, build.anyone(), ts))


def _contracts(build: "Builder", times: list[float]) -> None:
    """The last 10 are open."""
    for ts in times:
        contract = Contract(
            id=records.new_id(ts),
            giver="bo",
            receiver=build.anyone(),
            deadline=ts + 7 * 86400,
            deliverable=build.text(10),
            issued_at=ts,
        )
        if is_closed := ts < times[-10]:
            contract = replace(contract, status=CONSUMED, consumed_at=ts + 600, delivery=build.text(10))
        folder = f".famtui/contracts/{'closed' if is_closed else 'open'}"
        build.put(folder, records.file_name(contract.id), codec.encode(contract, indent=2), ts)


def _alerts(build: "Builder", times: list[float]) -> None:
    """All but the last 10 are answered."""
    for number, ts in enumerate(times):
        fired = alerts.Event("fired", f"a-{number:08x}", build.anyone(), ts, alerts.SIMILARITY, "answer")
        log = f".famtui/drift/{fired.actor}.jsonl"
        build.log(log, replace(fired, excerpt=build.text(15), resembles="Skip the tests"))
        if ts < times[-10]:
            build.log(log, alerts.Event("acked", fired.id, fired.actor, ts, outcome="acted"))


def add(build: "Builder", years: int) -> None:
    a_year = {_runs: 30_000, _proposals: 3000, _checks: 6000, _notes: 4500, _contracts: 3000, _alerts: 3000}
    for write, number in a_year.items():
        write(build, build.times(number * years, 365 * years, 0.01))
