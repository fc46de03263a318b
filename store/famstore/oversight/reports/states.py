"""What each agent is doing, in one word and a few more."""

from collections.abc import Sequence
from typing import NamedTuple

from famstore.disk.locks import LockTable
from famstore.fam import presence, settings
from famstore.fam.handles import Fam
from famstore.loops import by_hand, outcomes, status
from famstore.oversight.snapshot.state import Mailbox, Snapshot
from famstore.runs import record
from famstore.text import clock_time, listed, span

WORKING, WAITING, IDLE, UNKNOWN = by_hand.WORKING, by_hand.WAITING, by_hand.IDLE, by_hand.UNKNOWN
PAUSED, QUOTA, FAILING, SPENT = "paused", "out of quota", "failing", "over budget"
NOT_STARTED, STOPPED, LIVE, ACTIVE = "not started", "stopped", "live", "active"


class State(NamedTuple):
    word: str
    detail: str = ""
    since: float = 0

    def in_words(self, now: float) -> str:
        """The detail, led by how long it has lasted."""
        lasted = span(now - self.since) if self.since and self.word in (WORKING, WAITING) else ""
        return " · ".join(filter(None, [lasted, self.detail]))


def _of_loop(loop: status.LoopView, now: float) -> State:
    known = loop.status
    if known.state == status.QUOTA and known.cause != outcomes.BILLING:
        return State(QUOTA, f"until {clock_time(known.next_try, now)}", known.since)
    if known.state == status.OVER_BUDGET:
        return State(SPENT, known.reason, known.since)
    if known.failures:
        return State(FAILING, known.reason, known.troubled_since)
    return State(IDLE, "you stopped its run" * bool(known.held), known.since)


def of(snapshot: Snapshot, mailbox: Mailbox, now: float) -> State:
    loop, run, opened = mailbox.loop, mailbox.run, mailbox.by_hand
    asked = [one for one in snapshot.requests if one.actor == mailbox.actor]
    for one in (one for one in asked if one.id in snapshot.awaited):
        return State(WAITING, f"to {one.verb} {one.summary}", one.last_at)
    if run and run.state == record.RUNNING:
        return State(WORKING, " · ".join(filter(None, [run.subject, run.summary])), run.started_at)
    if run and loop and loop.alive:
        return State(UNKNOWN, "its loop was killed, and the run goes on", run.started_at)
    if opened and opened.state != UNKNOWN:
        return State(opened.state, " · ".join(filter(None, [opened.about, "run by hand"])), opened.since)
    if loop and loop.paused:
        return State(PAUSED)
    if opened and (by_hand.is_open(opened) or not (loop and loop.alive)):
        return State(
            UNKNOWN, f"run by hand, and last heard from {span(now - opened.since)} ago", opened.since
        )
    if loop and loop.alive:
        state = _of_loop(loop, now)
        is_held_up = asked and state.word == IDLE
        return (
            State(WAITING, f"to {asked[0].verb} {asked[0].summary}", asked[0].first_at)
            if is_held_up
            else state
        )
    if mailbox.liveness == "active":
        return State(ACTIVE, "it uses the command line")
    if mailbox.liveness == "gone":
        if not (run or (snapshot.night and mailbox.actor in snapshot.night.actors)):
            return State(NOT_STARTED)
        ended_at = loop.status.since if loop and snapshot.is_night else snapshot.last_night
        return State(
            STOPPED, "its loop was killed in mid-run" if run else f"at {clock_time(ended_at, now)}", ended_at
        )
    return State(LIVE, "its server is up") if mailbox.liveness == "live" else State(UNKNOWN)


def when_read(fam: Fam, actors: Sequence[str]) -> str:
    """What becomes of mail that was just sent to them."""
    table, chosen = LockTable(), settings.load(fam)

    def outlook(actor: str) -> str:
        if (liveness := presence.liveness(fam, actor, table)) != "gone":
            return "{} will get it at the next look." if liveness == "active" else "{} will get it now."
        can_be_woken = chosen.agent(actor).program or chosen.agent(actor).exec
        return (
            "It waits for {} until the night is started."
            if can_be_woken
            else "It waits for {}, not started yet."
        )

    groups: dict[str, list[str]] = {}
    for actor in actors:
        groups.setdefault(outlook(actor), []).append(actor)
    return " ".join(words.format(listed(names)) for words, names in groups.items())
