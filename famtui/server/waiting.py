"""A blocked `recv`. All of a server's calls share one watcher, so cancelling one is instant."""

import asyncio
import time
from contextlib import ExitStack, suppress
from functools import partial

from famstore.disk.watch import RECONCILE, Watcher
from famstore.mail import delivery, unread
from famstore.mail.message import Match, Message
from famstore.tasks import queue


class Doorbell:
    def __init__(self, receiver: delivery.Receiver, cleanup: ExitStack) -> None:
        self._receiver = receiver
        self._waiting: dict[asyncio.Event, Match] = {}  # oldest call first
        self._sweeper = queue.Sweeper(receiver.agent)
        loop, folders = asyncio.get_running_loop(), unread.watched(receiver.agent.fam, receiver.agent.name)

        def hint() -> None:
            with suppress(RuntimeError):  # the server has ended
                loop.call_soon_threadsafe(self._ring)

        cleanup.enter_context(Watcher(lambda: folders, hint))

    def _ring(self) -> None:
        for event in reversed(self._waiting):
            event.set()

    def _is_for(self, call: asyncio.Event, is_first_look: bool, message: Message) -> bool:
        """New mail goes to the newest call: Codex and Gemini abandon one without saying so, and make another."""
        takers = [other for other, match in self._waiting.copy().items() if match.accepts(message)]
        return call in (takers if is_first_look else takers[-1:])

    def _hand_back(self, taking: "asyncio.Future[Message | None]") -> None:
        if not taking.cancelled() and not taking.exception() and (message := taking.result()):
            nack = partial(delivery.nack, self._receiver.agent, message.id, counted=False)
            taking.get_loop().run_in_executor(None, nack)

    async def _take(self, call: asyncio.Event, is_first_look: bool) -> Message | None:
        """In a thread, since a stopped process may hold the mailbox's lock."""
        taking = asyncio.get_running_loop().run_in_executor(
            None, self._receiver.take, partial(self._is_for, call, is_first_look)
        )
        try:
            return await asyncio.shield(taking)
        except asyncio.CancelledError:
            taking.add_done_callback(self._hand_back)
            raise

    async def receive(self, match: Match, timeout: float) -> Message | None:
        """A cancelled call keeps no message."""
        deadline, rung = time.monotonic() + timeout, asyncio.Event()
        self._waiting[rung], is_first_look = match, True
        try:
            while (message := await self._take(rung, is_first_look)) is None and time.monotonic() < deadline:
                await asyncio.to_thread(self._sweeper.sweep_if_due)
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(deadline - time.monotonic(), RECONCILE)):
                        await rung.wait()
                rung.clear()
                is_first_look = False
            return message
        finally:
            del self._waiting[rung]
            self._ring()  # what was left for this call is now the others'
