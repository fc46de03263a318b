"""Trouble with waking: runs that fail or hang, and a budget that is used up."""

from collections.abc import Iterator, Sequence

from famstore.fam.handles import Fam
from famstore.fam.settings import Settings
from famstore.loops import outcomes
from famstore.loops.chatter import MOST_RUNS
from famstore.loops.status import OVER_BUDGET, LoopView
from famstore.mail.envelope import Envelope
from famstore.oversight import notifiers
from famstore.oversight.findings.finding import URGENT, WARNING, Finding, grouped, is_dismissed, others
from famstore.oversight.findings.items import DISMISS, OUTPUT, PAUSE, START, STOP_RUN
from famstore.oversight.snapshot.state import Mailbox, Snapshot
from famstore.tasks.task import Task
from famstore.text import clock_time, count, listed, one_line

FAILING, HUNG, SPENT, TALKING = "loop_failing", "loop_hung", "loop_over_budget", "loop_only_talking"
_TITLES = {FAILING: "Loop failing", HUNG: "Loop hung", SPENT: "Over budget"}
_BY_CAUSE = {outcomes.OVERAGE: "Paid overage", outcomes.QUOTA: "Out of quota"}
_MANY_FAILURES = 6


def _kind(mailbox: Mailbox, now: float) -> str | None:
    """While a loop is up, its failure is trouble only if it holds up mail, or will not pass by itself."""
    if not (loop := mailbox.loop) or loop.paused:
        return None
    status = loop.status
    if loop.overran:
        return HUNG
    if status.failures and not (loop.is_running and status.answering):
        holds_up = not loop.alive or mailbox.reservations or any(one.wakes for one in mailbox.envelopes)
        return (
            (HUNG if status.timed_out else FAILING)
            if holds_up or status.cause in outcomes.NEEDS_A_PERSON
            else None
        )
    return SPENT if status.state == OVER_BUDGET and (not status.next_try or status.next_try > now) else None


def _hushed(mailbox: Mailbox) -> list[Envelope]:
    ids = mailbox.loop.status.hushed if mailbox.loop and not mailbox.loop.paused else ()
    return [one for one in mailbox.envelopes if one.id in ids] if ids else []


def _may_pass(snapshot: Snapshot, loop: LoopView, now: float) -> bool:
    """Whether the loop is still trying, and it is too soon to say that trying won't do."""
    status, thresholds = loop.status, snapshot.settings.thresholds
    if not loop.alive or status.cause in outcomes.NEEDS_A_PERSON or status.state == OVER_BUDGET:
        return False
    if status.cause not in outcomes.UNAVAILABLE and status.failures >= _MANY_FAILURES:
        return False
    patience = thresholds.backlog_after if status.cause == outcomes.QUOTA else thresholds.failing_after
    return now - status.troubled_since < patience


def explains_backlog(snapshot: Snapshot, mailbox: Mailbox, now: float) -> bool:
    """Its loop has a row for the waiting mail, or is about to get to it."""
    loop = mailbox.loop
    if loop and loop.is_running and not loop.paused:
        return True
    if loop and _hushed(mailbox) and len(_hushed(mailbox)) == sum(one.wakes for one in mailbox.envelopes):
        return not is_dismissed(snapshot, loop)
    return loop is not None and _kind(mailbox, now) is not None and not is_dismissed(snapshot, loop)


def explains_lease(snapshot: Snapshot, lease: Task, now: float) -> bool:
    """The lease was good when its owner's loop got into trouble, so that is why nobody has renewed it."""
    mailbox = snapshot.mailbox(lease.owner)
    if not (mailbox and mailbox.loop and (status := mailbox.loop.status).failures):
        return False
    was_good = lease.claimed_at <= status.since and not lease.has_expired(status.troubled_since)
    return was_good and explains_backlog(snapshot, mailbox, now)


def have_a_row(snapshot: Snapshot, actors: Sequence[str], now: float) -> bool:
    """Whether it is for their loops' trouble that none of them does the work."""
    boxes = [box for box in map(snapshot.mailbox, actors) if box]
    return bool(boxes) and all(explains_backlog(snapshot, box, now) for box in boxes)


def _shared_cause(snapshot: Snapshot, loop: LoopView, kind: str) -> str:
    """Agents may share an account, and all share the network."""
    status, program = loop.status, snapshot.settings.agent(loop.actor).program
    if kind == SPENT:
        return f"{kind} {status.reason}"
    if kind != FAILING:
        return f"{kind} {loop.actor}"
    if status.cause == outcomes.OUTAGE:
        return status.cause
    by_account = program and status.cause in (
        outcomes.QUOTA,
        outcomes.BILLING,
        outcomes.LOGIN,
        outcomes.OVERAGE,
    )
    return (
        f"{status.payer.account or program} {status.cause}"
        if by_account
        else f"{status.cause} {status.reason}"
    )


def _why(kind: str, loops: Sequence[LoopView]) -> str:
    actors, status = listed(loop.actor for loop in loops), loops[0].status
    if loops[0].overran:
        return f"{actors}'s run (process group {status.run_pid}) is past its timeout, and its loop has not ended it"
    if kind == HUNG:
        return f"{actors}'s last run did not finish: {status.reason}"
    if kind == SPENT:
        return f"{actors} {'are' if loops[1:] else 'is'} not being woken, because {status.reason}"
    if status.cause in outcomes.UNAVAILABLE:
        return f"{actors} can't work, and no mail is lost: {status.reason}"
    if len(loops) > 1:
        return f"The runs of {actors} fail: {status.reason}"
    return f"{actors} has had {count(status.failures, 'failed run')} in a row: {status.reason}"


def _advice(chosen: Settings, loops: Sequence[LoopView], now: float) -> str:
    parts = list(dict.fromkeys(loop.status.remedy for loop in loops))
    actors, agent = [loop.actor for loop in loops], chosen.agent(loops[0].actor)
    if agent.program and loops[0].status.cause == outcomes.LOGIN:
        usual = f"Run `{agent.program}` at your terminal to log in, or give the loop its API key."
        parts.append("Grant it its login or its key under [sandbox]." if agent.command else usual)
    if loops[0].status.cause == outcomes.OVERAGE:
        parts.append("A night that is started with `--max-spend` may use it.")
    if not (alive := [loop.status.next_try for loop in loops if loop.alive]):
        parts.append("The night has ended. `famtui start` starts another.")
    elif loops[0].overran:
        parts.append(f"`famtui run stop {loops[0].actor}` ends the run.")
    elif min(alive) > now:
        parts.append(
            f"The next try is at {clock_time(min(alive), now)}. `famtui resume {' '.join(actors)}` tries now."
        )
    return " ".join(filter(None, parts))


def loops(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    broken = {
        work.actor for work in snapshot.survey.work if work.problem
    }  # that is the cause, and has its row
    troubled = (
        (mailbox, mailbox.loop, kind)
        for mailbox in snapshot.agents
        if mailbox.loop
        and mailbox.actor not in broken
        and (kind := _kind(mailbox, now))
        and not is_dismissed(snapshot, mailbox.loop)
    )
    for group in grouped(troubled, lambda each: _shared_cause(snapshot, each[1], each[2])).values():
        views, kind = [loop for _, loop, _ in group], group[0][2]
        if kind == FAILING and all(_may_pass(snapshot, loop, now) for loop in views):
            continue
        first = views[0].status
        senders = (one.sender for mailbox, _, _ in group for one in mailbox.envelopes if one.wakes)
        actors = [loop.actor for loop in views]
        held = [one for one in snapshot.leases if one.owner in actors and explains_lease(snapshot, one, now)]
        expired = tuple(one for one in held if one.has_expired(now))
        is_early = kind == FAILING and first.failures < 3 and first.cause not in outcomes.NEEDS_A_PERSON
        yield Finding(
            kind=kind,
            cause="+".join(actors),
            title=(kind == FAILING and _BY_CAUSE.get(first.cause)) or _TITLES[kind],
            severity=WARNING if is_early and not expired else URGENT,
            actor=views[0].actor,
            summary=one_line("the run is past its timeout" if views[0].overran else first.reason),
            since=first.run_deadline
            if views[0].overran
            else min(loop.status.troubled_since for loop in views),
            why=f"{_why(kind, views).rstrip('.!')}."
            + (f" Still in hand: {listed((f'“{one.summary}”' for one in held), 3)}." if held else ""),
            fixes=(OUTPUT, STOP_RUN if views[0].overran else PAUSE if views[0].alive else START, DISMISS),
            targets=tuple(views),
            stands_for=expired,
            waiting=others(senders, views[0].actor),
            advice=_advice(snapshot.settings, views, now),
        )


def only_talking(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for mailbox in snapshot.agents:
        if (loop := mailbox.loop) and (hushed := _hushed(mailbox)) and not is_dismissed(snapshot, loop):
            both = listed(dict.fromkeys([*(one.sender for one in hushed), loop.actor]))
            yield Finding(
                kind=TALKING,
                cause=loop.actor,
                title="Only talking",
                severity=WARNING,
                actor=loop.actor,
                summary=f"{both} keep answering each other",
                since=loop.status.troubled_since,
                why=f"Mail between {both} has caused {MOST_RUNS} runs in a row with no edit, commit, task or "
                f"review. So the latest does not wake {loop.actor}, who gets it with the next run.",
                fixes=(OUTPUT, PAUSE, DISMISS),
                targets=(loop,),
                advice=f"`famtui resume {loop.actor}` lets them go on.",
            )


def failing_notifiers(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    in_use = (
        notifiers.channels(Fam(snapshot.root), snapshot.settings.notify) if snapshot.notifier_faults else {}
    )
    for fault in snapshot.notifier_faults:
        if fault.channel in in_use and not is_dismissed(snapshot, fault):
            which = fault.channel.replace("url-", "URL number ")
            yield Finding(
                kind="notifier_failing",
                cause=fault.channel,
                title="Notices failing",
                severity=WARNING,
                actor="",
                summary=f"{which}: {fault.cause}",
                since=fault.since,
                why=f"Notices are not reaching you through the {which} under [notify]. {fault.cause}",
                fixes=(DISMISS,),
                targets=(fault,),
                advice="`famtui config` corrects it. A running loop tries again each minute.",
            )
