"""Running loops until their shift ends, on one watcher; and one trial wake, for `doctor`."""

import threading
from collections.abc import Sequence
from contextlib import suppress

from famstore.disk.watch import Watcher, wait_for
from famstore.errors import Refused
from famstore.fam.handles import Operator
from famstore.mail import delivery, message, sending, unread
from famstore.mail.message import CUR, PROCESSING, STATE_WORDS
from famstore.waking import status
from famstore.waking.loop import Loop


def run_all(loops: Sequence[Loop]) -> None:
    """The loops have been entered, so each holds its actor's lock."""
    folders = list({f for loop in loops for f in unread.watched(loop.agent.fam, loop.agent.name)})

    def ring() -> None:
        for loop in loops:
            loop.rung.set()

    threads = [threading.Thread(target=loop.run, name=loop.agent.name) for loop in loops]
    with Watcher(lambda: folders, ring):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def try_round_trip(operator: Operator, loop: Loop, timeout: float) -> str | None:
    """Wake the agent with one message. Returns what went wrong, if anything. The message is not left behind."""
    fam, actor = operator.fam, loop.agent.name
    text = "This is the operator's check that you can be woken. Nothing needs doing."
    probe = sending.send(operator, actor, {"text": text}, type="ping")

    def acked() -> bool | None:
        copy = message.current(fam, probe)
        return (copy is not None and copy.state == CUR) or None

    try:
        with loop:
            loop.wake(only=probe.id)
    except Refused:  # its own loop is up, and gets the message
        wait_for(acked, [message.folder(fam, actor, PROCESSING)], timeout)
    if acked():
        return None
    with suppress(Refused), delivery.mailbox_lock(fam, actor):
        if left := message.current(fam, probe):
            delivery.retire(fam, left, {"status": "withdrawn"})
    known = status.read(fam, actor)
    return (
        known.reason
        if known and known.reason
        else f"the message stayed {STATE_WORDS[left.state] if left else 'lost'}"
    )
