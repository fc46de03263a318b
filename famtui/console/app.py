"""The app: it routes keys, and runs the flows that they start.

Keys take effect strictly in order. Each waits, briefly, until the one before has finished or opened its
dialog, so that `4 r` or `x Enter` typed in one burst does what it does when typed slowly.
"""

import asyncio
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from textual import events
from textual.app import App
from textual.screen import Screen

from famstore.errors import Refused
from famstore.fam import gate
from famstore.fam.handles import Fam, Operator
from famtui.__main__ import settle_in
from famtui.console import alerts, keys, theme
from famtui.console.content import BAD, DIM, PLAIN, text_parts
from famtui.console.desk import Desk
from famtui.console.dialogs.dialog import Dialog, Reader

T = TypeVar("T")
_SLOW, _KEY_PATIENCE = 0.5, 3.0


class Console(App[None], inherit_bindings=False):
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False
    TITLE = "famtui"

    def __init__(self, operator: Operator | None, *, read_only: bool = False, why_no_fam: str = "") -> None:
        plain = theme.wants_no_colour()
        super().__init__(ansi_color=True if plain else None)
        self.read_only = read_only
        self.desk: Desk | None = None
        self._operator = operator
        self._why_no_fam = why_no_fam
        self._hands = ThreadPoolExecutor(1, "action")
        self._busy = self._overdue = 0
        self._leaving = False
        self._idle = asyncio.Event()
        self._idle.set()
        self._answers: dict[Dialog, asyncio.Future[Any]] = {}
        self._set_theme, self._own_theme = "", ""
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        wanted = theme.WITHOUT_COLOUR if plain else theme.default_theme()
        # Plain assignment would have the style sheet parsed a second time, just after the first frame.
        self.set_reactive(App.theme, wanted if wanted in self.available_themes else theme.DARK.name)
        self.stylesheet.set_variables(self.get_css_variables())

    def get_default_screen(self) -> Screen[Any]:
        if self._operator is None:
            return super().get_default_screen()
        self.desk = Desk(self, self._operator)
        return self.desk

    def on_mount(self) -> None:
        if self.desk is None:
            self.start(self._welcome())
        if not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self._signalled, number)
            self.call_after_refresh(settle_in)

    def _signalled(self, number: int) -> None:
        """The key under way is finished first, since no dialog opens or closes once the app is exiting."""
        self._leaving = True
        self.call_later(self.exit, None, 128 + number)

    async def _welcome(self) -> None:
        from famtui.console.dialogs.welcome import Welcome, known_fams

        why = self._why_no_fam
        while fam := await self.ask(Welcome(why, await asyncio.to_thread(known_fams))):
            try:
                return await self.open_fam(fam)
            except Refused as refusal:
                why = str(refusal)
        return self.exit()

    async def open_fam(self, fam: Fam) -> None:
        before, self.desk = self.desk, Desk(self, gate.as_operator(fam))
        if before:
            before.stop_reading()
        await (self.switch_screen(self.desk) if len(self.screen_stack) > 1 else self.push_screen(self.desk))

    def use_theme(self, name: str) -> None:
        """Follow the fam's setting when it changes. Without one, go back to the theme from before."""
        name = name if name in self.available_themes and not self.no_color else ""
        if name != self._set_theme:
            self._own_theme = self._own_theme if self._set_theme else self.theme
            self._set_theme, self.theme = name, name or self._own_theme

    # Keys.

    async def on_event(self, event: events.Event) -> None:
        if (
            isinstance(event, events.Paste)
            and isinstance(self.screen, Dialog)
            and self.screen.paste(event.text)
        ):
            return None
        if not isinstance(event, events.Key) or event.is_forwarded:
            return await super().on_event(event)
        if self._leaving or self.return_code is not None:  # keys typed ahead neither act nor delay the exit
            return None
        key, screen = keys.name_of(event), self.screen
        if key == "ctrl+c":
            return self.exit()
        await self._within_reason(self._list_shown())
        if not (isinstance(screen, Desk | Dialog) and await screen.press(key)):
            return await super().on_event(event)
        if isinstance(screen, Dialog) and screen.closed and screen in self._answers:
            self._count(1)
            await self.pop_screen()
            self._answers.pop(screen).set_result(screen.answer)
        return await self._within_reason(self._idle.wait())

    async def _list_shown(self) -> None:
        if self.desk and self.desk.changing_list:
            await self.desk.caught_up()

    async def _within_reason(self, waiting: Coroutine[Any, Any, object]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_KEY_PATIENCE):
                await waiting

    # Flows.

    def _count(self, change: int, overdue: int = 0) -> None:
        """Keys wait for the flows that are busy, but not for those that are overdue."""
        self._busy += change
        self._overdue += overdue
        if self._busy > self._overdue:
            self._idle.clear()
        else:
            self._idle.set()

    def start(self, flow: Coroutine[Any, Any, None]) -> None:
        async def run() -> None:
            try:
                await flow
            except (Refused, OSError) as refusal:
                await self._explain(str(refusal))
            finally:
                self._count(-1)

        self._count(1)
        self.run_worker(run())

    async def _explain(self, refusal: str) -> None:
        if self.desk and "\n" not in refusal and len(refusal) < 3 * (self.size.width - 12):
            self.desk.say(("! ", BAD), (refusal, PLAIN))
        else:
            await self.ask(Reader("Nothing was changed", text_parts(refusal)))

    async def ask(self, dialog: Dialog) -> Any:
        """Open a dialog, and wait for its answer. Keys flow again meanwhile."""
        answer = self._answers[dialog] = asyncio.get_running_loop().create_future()
        await self.push_screen(dialog)
        self._count(-1)
        return await answer

    async def work(self, step: Callable[[], T], *, aside: bool = False) -> T:
        """Run a step that writes. They run one at a time, in order, off the UI thread.

        One that may take minutes goes `aside`, so that the others don't queue behind it.
        """
        running, desk = (
            asyncio.get_running_loop().run_in_executor(None if aside else self._hands, step),
            self.desk,
        )
        if desk and not (await asyncio.wait([running], timeout=_SLOW))[0]:
            desk.say(("Working…", DIM))
            if not (await asyncio.wait([running], timeout=_KEY_PATIENCE - _SLOW))[0]:
                self._count(0, overdue=1)  # a git hook may take minutes, and the operator can look around
                try:
                    await asyncio.wait([running])
                finally:
                    self._count(0, overdue=-1)
            desk.notice.display = False
        return await running

    async def settled(self) -> None:
        """Wait until every flow has finished or asked its question, and the screen shows the files."""
        while self._busy:
            await asyncio.wrap_future(self._hands.submit(int))
            await self._idle.wait()
        if self.desk:
            await self.desk.surveyed()
            await self.desk.caught_up(fresh=True)


def run(operator: Operator | None, *, read_only: bool = False, why_no_fam: str = "") -> int:
    console = Console(operator, read_only=read_only, why_no_fam=why_no_fam)
    print(alerts.SAVE_TITLE, end="", file=sys.stderr, flush=True)  # Textual draws on stderr
    try:
        console.run()
    finally:
        with suppress(OSError):  # the terminal may have hung up
            os.write(2, alerts.RESTORE_TITLE.encode())
    return console.return_code or 0
