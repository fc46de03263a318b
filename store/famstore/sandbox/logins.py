"""Keeps a program's login in a private home in step with the operator's own, so that a night never logs them out.

A refresh token may be good for one use. So a cell has a copy, only one cell at a time may reach the host that
renews tokens, and what it gets there is written back at once. Any other change to a copy is undone.
"""

import math
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from famstore.disk import codec, files, locks
from famstore.errors import Refused
from famstore.fam import repo
from famstore.sandbox import private
from famstore.sandbox.masks import Masks, secrets_in

_LOOK_EVERY, _LONGEST_TURN, _WRITES_WITHIN, _MAY_HOLD_THE_OLD_ONE = 0.05, 30.0, 3.0, 3.0


class Login(NamedTuple):
    path: Path
    """The operator's file."""
    name: str
    """Where it is in a home."""
    host: str
    renewed: tuple[str, ...]
    """The keys that a refresh changes."""
    left_out: tuple[str, ...] = ()
    """Those that hold other services' tokens."""


def _fields(data: bytes | None) -> codec.Json | None:
    """None if it is half written."""
    with suppress(Refused):
        return {} if data is None else codec.decode_object(data)
    return None


class Keeper:
    def __init__(self, login: Login, folder: Path, masks: Masks) -> None:
        self._login, self._folder, self._masks = login, folder, masks
        self._lock, self._given_at, self._renewals = threading.Lock(), -_LONGEST_TURN, 0
        self._seen = folder / f"{login.host}.json"
        """What the two last agreed on."""
        self._turns_end: dict[threading.Event, float] = {}
        """For each connection to the host, until when a change to the copy may have come from it."""
        self._renewing = folder / f"{login.host}.renewing"
        """It has reached the host. This outlasts a kill, so that the next run writes back what this one got."""

    def _tokens(self, fields: codec.Json) -> codec.Json:
        return {key: fields[key] for key in self._login.renewed if key in fields}

    def _write_back(self, theirs: codec.Json, tokens: codec.Json) -> None:
        path = repo.real(self._login.path)
        private.write(path.parent, path.name, codec.encode(theirs | tokens, indent=2))
        self._renewals += 1

    def sync(self, *, is_running: bool = True) -> None:
        login, home = self._login, self._folder / private.HOME
        with self._lock:
            theirs, ours = _fields(files.read(login.path)), _fields(private.read(home, login.name))
            seen, is_renewing = _fields(files.read(self._seen)) or {}, files.exists(self._renewing)
            if theirs is None or (ours is None and is_renewing and is_running):
                return
            tokens = self._tokens(ours or {})
            is_sound = re.search(rb'"refresh(_?token)?":"[^"]', codec.encode(tokens), re.I)
            if is_renewing and is_sound and self._tokens(theirs) == self._tokens(seen) != tokens and theirs:
                self._write_back(theirs, tokens)
                theirs |= tokens
            shown = {key: value for key, value in theirs.items() if key not in login.left_out}
            self._masks.add(secrets_in(shown))
            if shown != (ours or {}):
                private.write(home, login.name, codec.encode(shown)) if shown else private.remove(
                    home, login.name
                )
                if is_running and self._tokens(shown) != self._tokens(seen):
                    self._given_at = time.monotonic()
            if shown != seen:
                private.write(self._folder, self._seen.name, codec.encode(shown))
            if not is_running or time.monotonic() > max(self._turns_end.values(), default=math.inf):
                files.remove(self._renewing)

    def _await_renewal(self, held: ExitStack, has_ended: threading.Event) -> None:
        before, deadline = self._renewals, time.monotonic() + _LONGEST_TURN
        with held, suppress(Refused):
            while self._renewals == before and time.monotonic() < deadline:
                time.sleep(_LOOK_EVERY)
                self.sync()
                if has_ended.is_set():
                    deadline = min(deadline, time.monotonic() + _WRITES_WITHIN)

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """For a connection to the host. False if the program may be about to use a token that has been spent."""
        held, has_ended, asked_at = ExitStack(), threading.Event(), time.monotonic()
        while (lock := locks.take(private.everyones() / f"{self._login.host}.lock")) is None:
            time.sleep(_LOOK_EVERY)
        held.callback(os.close, lock)
        with held:
            self.sync()
            if self._given_at > asked_at - _MAY_HOLD_THE_OLD_ONE:
                held.close()
                yield False
                return
            with self._lock:
                self._turns_end[has_ended] = math.inf
                private.write(self._folder, self._renewing.name, b"")
            threading.Thread(
                target=self._await_renewal, args=(held.pop_all(), has_ended), daemon=True
            ).start()
        try:
            yield True
        finally:
            self._turns_end[has_ended] = time.monotonic() + _LONGEST_TURN
            has_ended.set()
