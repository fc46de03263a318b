"""One trial wake, for `doctor`: proof that the agent gets its mail, has famtui's tools, and can commit.

It leaves nothing behind: no unread message, no commit, and no trouble in the loop's status.
"""

from contextlib import ExitStack, suppress

from msgspec import Struct
from msgspec.structs import replace

from famstore import git
from famstore.disk.watch import wait_for
from famstore.errors import Refused
from famstore.fam import settings
from famstore.fam.handles import Fam, Operator
from famstore.fam.repo import Checkout
from famstore.loops import status
from famstore.loops.loop import Loop
from famstore.mail import delivery, message, sending
from famstore.permissions import autonomy
from famstore.runs import events, record
from famstore.runs.events import Called, Denied, Event, Returned
from famstore.team import workplace
from famstore.text import one_line, span

COMMIT = 'git commit --allow-empty --only -m "chore: check that commits work"'


class Trial(Struct, frozen=True):
    problem: str = ""
    woke: bool = False
    called_a_tool: bool | None = None
    """None where it was not asked to."""
    committed: bool | None = None


def _why_not_waking(fam: Fam, actor: str, since: float) -> str | None:
    """Why a loop that is up won't get to a message sent at `since`."""
    if (view := status.view(fam, actor, alive=True)) is None:
        return None
    if view.paused:
        return "its loop is paused"
    known = view.status
    held_up = known.state in (status.QUOTA, status.OVER_BUDGET) or (
        known.state == status.BACKING_OFF and known.since >= since
    )
    return f"{known.reason} {known.remedy}".strip() if held_up else None


def _deliver(loop: Loop, probe: message.Message, timeout: float) -> str:
    """Gives what went wrong, if anything."""
    fam, actor = loop.agent.fam, loop.agent.name

    def acked() -> bool:
        copy = message.current(fam, probe)
        return copy is not None and copy.state == message.CUR

    def answered() -> str | None:
        return "" if acked() or loop.shift.interrupted else _why_not_waking(fam, actor, probe.ts)

    with ExitStack() as seated:
        try:
            seated.enter_context(loop)
        except Refused:  # its own loop is up, and gets the message
            reason = wait_for(
                answered, [status.folder(fam, actor), message.folder(fam, actor, message.PROCESSING)], timeout
            )
        else:
            before = loop.status
            loop.wake(only=probe.id)
            if not acked() and loop.status.failures == before.failures:  # it needed a new conversation
                loop.wake(only=probe.id)
            reason = f"{loop.status.reason} {loop.status.remedy}".strip()
            if not acked():
                loop.keep(replace(before, wakes=loop.status.wakes))
    return "" if acked() else reason or f"it did not ack within {span(timeout)}"


def _took_commit_back(own: Checkout, before: str) -> bool:
    """Whether it committed. A commit that holds anything stays."""
    if (now := git.head(own.top)) == before:
        return False
    parent = git.commit_at(own.top, f"{now}^")
    if parent == before and not git.changed_paths(own.top, before, now):
        git.run(own.top, "update-ref", "HEAD", before, now)
    return True


def _why_no_commit(happened: list[Event]) -> str:
    tried = {
        e.id for e in happened if isinstance(e, Called) and e.kind == "command" and "commit" in e.subject
    }
    answers = (e for e in reversed(happened) if isinstance(e, Denied | Returned) and e.id in tried)
    if (last := next(answers, None)) is None:
        return "it did not try"
    return one_line(f"it was refused: {last.reason}" if isinstance(last, Denied) else last.output[-400:], 400)


def wake_once(operator: Operator, loop: Loop, timeout: float, *, is_program: bool) -> Trial:
    """A command of the operator's own need only exit 0, and only an agent that may work need commit."""
    fam, actor = operator.fam, loop.agent.name
    place = workplace.find(fam, actor)
    own = (
        place.own
        if is_program and autonomy.of(settings.load(fam), actor, place).level == autonomy.WORK
        else None
    )
    asked = [
        "Call famtui's whoami tool." * is_program,
        f"Then run: {COMMIT}\n" * bool(own),
        "Nothing else needs doing.",
    ]
    text = " ".join(filter(None, ["This is the operator's check of your set-up.", *asked]))
    before = git.head(own.top) if own else ""
    probe = sending.send(operator, actor, {"text": text}, type="ping")
    try:
        problem = _deliver(loop, probe, timeout)
    finally:
        with suppress(Refused), delivery.mailbox_lock(fam, actor):
            if (left := message.current(fam, probe)) and left.state != message.CUR:
                delivery.retire(fam, left, {"status": "withdrawn"})
        committed = _took_commit_back(own, before) if own else None
    if problem or not is_program:
        return Trial(problem and f"It could not be woken: {problem}", woke=not problem)
    runs = [run for run in record.Book(fam).every(probe.ts) if probe.id in run.woken_by]
    happened = [event for run in reversed(runs) for event in events.read(record.events_path(fam, run))]
    ours = {e.id for e in happened if isinstance(e, Called) and e.kind == "famtui"}
    if not (called := any(isinstance(e, Returned) and e.ok and e.id in ours for e in happened)):
        problem = "It woke, but no call of a famtui tool went through."
    elif committed is False:
        problem = f"It woke, but made no commit: {_why_no_commit(happened).rstrip('.')}."
    return Trial(problem, True, called, committed)
