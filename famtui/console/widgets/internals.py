"""The one place that uses Textual's private names, where it has no public way."""

import os
import select
import time
from collections.abc import Iterable
from typing import Any

from textual import events, screen
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message
from textual.widget import Widget

from famtui.console.typed import Burst, Typed

screen.UPDATE_PERIOD = 1 / 250  # type: ignore[misc]  # at its own 1/60, a paint waits up to 17 ms for a timer


class Unbracketed(events.Paste):
    """Text that came as keys, faster than anyone types."""


class HungUp(Message):
    """The terminal has gone, whether or not a signal says so."""


class Driver(LinuxDriver):
    """Textual's own stops at a byte that is not UTF-8, and spins once its terminal is closed."""

    def _read(self, wait: float) -> bytes | None:
        """None at the end of the input."""
        if not select.select([self.fileno], [], [], wait)[0]:
            return b""
        try:
            return os.read(self.fileno, 2**16) or None
        except OSError:
            return None

    def _pass_on(self, parsed: Iterable[Message]) -> bool:
        """False when a malformed sequence has stopped the parser for good."""
        try:
            for event in parsed:
                self.process_message(event)
        except (ValueError, OverflowError, LookupError, ZeroDivisionError):
            return False
        return True

    def run_input_thread(self) -> None:
        parser, typed, heard_at = XTermParser(self._debug), Typed(), 0.0
        while not self.exit_event.is_set():
            wait = 0.02 if typed.is_holding else 0.1 if time.monotonic() < heard_at + 2 else 0.5
            if (data := self._read(wait)) is None:
                self.send_message(HungUp())
                return
            heard_at = time.monotonic() if data else heard_at
            for text in typed.feed(data, time.monotonic()):
                if isinstance(text, Burst):
                    self.process_message(Unbracketed(text))
                elif not self._pass_on(parser.feed(text)):
                    parser = XTermParser(self._debug)
            if not self._pass_on(parser.tick()):
                parser = XTermParser(self._debug)


def to_terminal(app: App[Any], sequence: str) -> None:
    if app._driver and not app.is_headless:
        app._driver.write(sequence)


async def run_binding(widget: Widget, key: str) -> bool:
    """Run the widget's own action for a key at once. `active_bindings` lacks those of a widget not yet focused."""
    if bindings := widget._bindings.key_to_bindings.get(key):
        await widget.run_action(bindings[0].action)
    return bool(bindings)
