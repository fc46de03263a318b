"""The app: it opens a fam, and routes each key, strictly in the order typed."""

import asyncio
import os
import signal
import sys
import time
from contextlib import suppress
from typing import Any

from textual import events
from textual.app import App
from textual.screen import Screen

from famstore.errors import Refused
from famstore.fam import gate
from famstore.fam.handles import Fam, Operator
from famtui.__main__ import settle_in
from famtui.console import attention, theme
from famtui.console.dialogs.dialog import Confirm, Dialog
from famtui.console.main_screen import MainScreen
from famtui.console.runner import Runner, wait_briefly
from famtui.console.tones import DIM
from famtui.console.widgets import scrolling
from famtui.console.widgets.internals import Driver, Unbracketed

_NAMES = {"\r": "enter", "\t": "tab", " ": "space", "\x7f": "backspace"}


class Console(App[None], inherit_bindings=False):
    CSS_PATH = "console.tcss"
    ENABLE_COMMAND_PALETTE = False
    TITLE = "famtui"

    def __init__(self, operator: Operator | None, *, read_only: bool = False, why_no_fam: str = "") -> None:
        plain = theme.wants_no_colour()
        super().__init__(Driver, ansi_color=True if plain else None)
        self.read_only = read_only
        self.main: MainScreen | None = None
        self._operator = operator
        self._why_no_fam = why_no_fam
        self._runner = Runner(self)
        self._leaving = False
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
        self.main = self._screen_for(self._operator)
        return self.main

    def _screen_for(self, operator: Operator) -> MainScreen:
        screen = MainScreen(operator, self._runner, self.open_fam, self.use_theme, read_only=self.read_only)
        self._runner.say = screen.say
        return screen

    def on_mount(self) -> None:
        if self.main is None:
            self._runner.start(self._welcome())
        if not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self._signalled, number)
            self.call_after_refresh(settle_in)

    def _signalled(self, number: int) -> None:
        """The key under way is finished first, since no dialog opens or closes once the app is exiting."""
        if number == signal.SIGINT and time.monotonic() < self._runner.lent_until:
            return
        self._leaving = True
        self.call_later(self.exit, None, 128 + number)

    def on_hung_up(self) -> None:
        self._signalled(signal.SIGHUP)

    async def _welcome(self) -> None:
        from famtui.console.dialogs.welcome import Welcome, known_fams

        why = self._why_no_fam
        while fam := await self._runner.ask(Welcome(why, await asyncio.to_thread(known_fams))):
            try:
                return await self.open_fam(fam)
            except Refused as refusal:
                why = str(refusal)
        return self.exit()

    async def open_fam(self, fam: Fam) -> None:
        before, self.main = self.main, self._screen_for(gate.as_operator(fam))
        if before:
            before.stop_reading()
        await (self.switch_screen(self.main) if len(self.screen_stack) > 1 else self.push_screen(self.main))

    def use_theme(self, name: str) -> None:
        """Follow the fam's setting when it changes. Without one, go back to the theme from before."""
        name = name if name in self.available_themes and not self.no_color else ""
        if name != self._set_theme:
            self._own_theme = self._own_theme if self._set_theme else self.theme
            self._set_theme, self.theme = name, name or self._own_theme

    async def _take_burst(self, text: str) -> None:
        """Where text is being typed it is text, and only its last line end is a key. Elsewhere it does nothing."""
        body, screen = text.removesuffix("\r"), self.screen
        is_one_line = not {"\r", "\n"} & {*body}
        is_typing = screen.focused is not None and screen.focused.check_consume_key("a", "a")
        starts_a_search = (
            text[0] == "/" and not isinstance(screen, Confirm) and isinstance(screen, MainScreen | Dialog)
        )
        if is_one_line and (is_typing or starts_a_search):
            for character in text:
                await self.on_event(events.Key(_NAMES.get(character, character), character))
        elif is_typing:
            await self.on_event(events.Paste(text.rstrip("\r\n")))
        elif self._runner.say:
            self._runner.say(("That looked like a paste, so it was not taken for keys.", DIM))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, Unbracketed):
            return await self._take_burst(event.text)
        screen = self.screen if isinstance(event, events.Paste) else None
        if isinstance(event, events.Paste) and isinstance(screen, Dialog) and screen.paste(event.text):
            return None
        if not isinstance(event, events.Key) or event.is_forwarded:
            return await super().on_event(event)
        if self._leaving or self.return_code is not None:  # keys typed ahead neither act nor delay the exit
            return None
        key, screen = scrolling.name_of(event), self.screen
        if key == "ctrl+c":
            return self.exit()
        await wait_briefly(self._list_shown())
        if not (isinstance(screen, MainScreen | Dialog) and await screen.press(key)):
            return await super().on_event(event)
        return await self._runner.after_key(screen)

    async def _list_shown(self) -> None:
        if self.main and self.main.changing_list:
            await self.main.caught_up()

    async def settled(self) -> None:
        """Wait until every action has finished or asked its question, and the screen shows the files."""
        await self._runner.settled()
        if self.main:
            await self.main.surveyed()
            await self.main.caught_up(fresh=True)


def run(operator: Operator | None, *, read_only: bool = False, why_no_fam: str = "") -> int:
    console = Console(operator, read_only=read_only, why_no_fam=why_no_fam)
    print(attention.SAVE_TITLE, end="", file=sys.stderr, flush=True)  # Textual draws on stderr
    try:
        console.run()
    finally:
        with suppress(OSError):  # the terminal may have hung up
            os.write(2, attention.RESTORE_TITLE.encode())
    return 1 if console.return_code is None else console.return_code  # a crash in reading keys sets none
