"""Runs actions and their dialogs, and knows when the next key may go.

Each key waits, briefly, until the action before it has finished or opened its dialog, so that `4 r` or `x Enter`
typed in one burst does what it does when typed slowly.
"""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from textual.app import App

from famstore.errors import Refused
from famtui.console.content import Span, text_parts
from famtui.console.dialogs.dialog import Dialog, Reader
from famtui.console.tones import BAD, DIM, PLAIN

T = TypeVar("T")
_SLOW, _KEY_PATIENCE = 0.5, 3.0


async def wait_briefly(waiting: Coroutine[Any, Any, object]) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_KEY_PATIENCE):
            await waiting


class Runner:
    def __init__(self, app: App[None]) -> None:
        self.say: Callable[[*tuple[Span, ...]], None] | None = None
        """Shows a notice, or with no cells takes it away. None until a fam is open."""
        self.lent_until = 0.0
        """Until then a Ctrl+C was meant for whoever had the terminal."""
        self._app = app
        self._writer = ThreadPoolExecutor(1, "action")
        self._busy = self._overdue = self._steps = 0
        self._idle = asyncio.Event()
        self._idle.set()
        self._answers: dict[Dialog, asyncio.Future[Any]] = {}

    def _count(self, change: int, overdue: int = 0) -> None:
        """Keys wait for the actions that are busy, but not for those that are overdue."""
        self._busy += change
        self._overdue += overdue
        if self._busy > self._overdue:
            self._idle.clear()
        else:
            self._idle.set()

    def start(self, action: Coroutine[Any, Any, None]) -> None:
        async def run() -> None:
            try:
                await action
            except (Refused, OSError) as refusal:
                await self._explain(str(refusal))
            finally:
                self._count(-1)

        self._count(1)
        self._app.run_worker(run())

    async def _explain(self, refusal: str) -> None:
        if self.say and "\n" not in refusal and len(refusal) < 3 * (self._app.size.width - 12):
            self.say(("! ", BAD), (refusal, PLAIN))
        else:
            await self.ask(Reader("Nothing was changed", text_parts(refusal)))

    async def ask(self, dialog: Dialog) -> Any:
        """Open a dialog, and wait for its answer. Keys are taken again meanwhile."""
        answer = self._answers[dialog] = asyncio.get_running_loop().create_future()
        await self._app.push_screen(dialog)
        self._count(-1)
        return await answer

    async def work(self, step: Callable[[], T], *, aside: bool = False) -> T:
        """Run a step that writes. They run one at a time, in order, off the UI thread.

        One that may take minutes goes `aside`, so that the others don't queue behind it.
        """
        self._steps += 1
        running = asyncio.get_running_loop().run_in_executor(None if aside else self._writer, step)
        if (say := self.say) and not (await asyncio.wait([running], timeout=_SLOW))[0]:
            say(("Working…", DIM))
            if not (await asyncio.wait([running], timeout=_KEY_PATIENCE - _SLOW))[0]:
                self._count(0, overdue=1)  # a git hook may take minutes, and the operator can look around
                try:
                    await asyncio.wait([running])
                finally:
                    self._count(0, overdue=-1)
            say()
        return await running

    async def work_unwaited(self, step: Callable[[], T]) -> tuple[T, bool]:
        """No key waits for this one. Also says whether it is still the last step to have begun."""
        self._steps += 1
        number = self._steps
        self._count(0, overdue=1)
        try:
            return await asyncio.get_running_loop().run_in_executor(None, step), number == self._steps
        finally:
            self._count(0, overdue=-1)

    def lend_terminal(self, why: str, run: Callable[[], T]) -> T:
        """For an action's thread. The console steps aside until `run` returns, and reads no key meanwhile."""

        def lent() -> T | Exception:
            self.lent_until = math.inf
            try:
                with self._app.suspend():
                    print(f"famtui: {why}", flush=True)
                    try:
                        return run()
                    except Exception as error:  # one that left this block would leave the console suspended
                        return error
            finally:
                self.lent_until = time.monotonic() + _SLOW

        if isinstance(result := self._app.call_from_thread(lent), Exception):
            raise result
        return result

    async def take_down(self, screen: object) -> None:
        """If it is a dialog that has closed, its action goes on with the answer."""
        if (
            screen is self._app.screen
            and isinstance(screen, Dialog)
            and screen.closed
            and screen in self._answers
        ):
            self._count(1)
            answer = self._answers.pop(screen)
            await self._app.pop_screen()
            answer.set_result(screen.answer)

    async def after_key(self, screen: object) -> None:
        await self.take_down(screen)
        await wait_briefly(self._idle.wait())

    async def settled(self) -> None:
        while self._busy:
            await asyncio.wrap_future(self._writer.submit(int))
            await self._idle.wait()
