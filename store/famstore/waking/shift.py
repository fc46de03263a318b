"""Running loops until their shift ends, on one watcher; and one trial wake, for `doctor`."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from famstore.disk.watch import Watcher, wait_for
from famstore.errors import Refused
from famstore.fam.handles import Fam, Operator
from famstore.mail import delivery, message, sending, unread
from famstore.mail.message import CUR, PROCESSING
from famstore.text import span
from famstore.waking import status
from famstore.waking.loop import Loop
from famstore.waking.status import BACKING_OFF, OVER_BUDGET, QUOTA


def run_all(loops: Sequence[Loop]) -> None:
    """The loops have been entered, so each holds its actor's lock."""
    folders = list({f for loop in loops for f in unread.watched(loop.agent.fam, loop.agent.name)})

    def ring() -> None:
        for loop in loops:
            loop.rung.set()

    threads = [threading.Thread(target=loop.run, name=loop.agent.name) for loop in loops]
    with Watcher(lambda: folders, ring, step=50):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def _why_not_waking(fam: Fam, actor: str, since: float) -> str | None:
    """Why a loop that is up won't get to a message sent at `since`."""
    if (view := status.view(fam, actor, alive=True)) is None:
        return None
    if view.paused:
        return "its loop is paused"
    known = view.status
    held_up = known.state in (QUOTA, OVER_BUDGET) or (known.state == BACKING_OFF and known.since >= since)
    return known.reason if held_up else None


def try_round_trip(operator: Operator, loop: Loop, timeout: float) -> str | None:
    """Wake the agent with one message. Returns what went wrong, if anything. The message is not left behind."""
    fam, actor = operator.fam, loop.agent.name
    text = "This is the operator's check that you can be woken. Nothing needs doing."
    probe = sending.send(operator, actor, {"text": text}, type="ping")

    def acked() -> bool:
        copy = message.current(fam, probe)
        return copy is not None and copy.state == CUR

    def answered() -> str | None:
        return "" if acked() or loop.shift.interrupted else _why_not_waking(fam, actor, probe.ts)

    try:
        with ExitStack() as seated:
            try:
                seated.enter_context(loop)
            except Refused:  # its own loop is up, and gets the message
                folders = [status.folder(fam, actor), message.folder(fam, actor, PROCESSING)]
                reason = wait_for(answered, folders, timeout)
            else:
                loop.wake(only=probe.id)
                reason = loop.status.reason
        return None if acked() else reason or f"it did not ack within {span(timeout)}"
    finally:
        with suppress(Refused), delivery.mailbox_lock(fam, actor):
            if (left := message.current(fam, probe)) and left.state != CUR:
                delivery.retire(fam, left, {"status": "withdrawn"})
