"""Keeps the values of variables that were passed in, and of logins, out of what is stored or sent."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import AnyStr
from urllib.parse import unquote

from famstore.programs import MASK

_SHORTEST = 8
_IS_SECRET = re.compile(
    r"^(?!env_key$).*(key|token|secret|passw|credential|headers|authorization)(?!_?(type|tier))|^(access|refresh)$",
    re.I,
)


def secrets_in(value: object, name: str = "") -> Iterator[str]:
    """The texts under names that sound secret, in a table of variables or of JSON."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from secrets_in(inner, str(key))
    elif isinstance(value, str) and _IS_SECRET.search(name):
        yield value


class Masks:
    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: list[str] = []
        self._file: int | None = None
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        """Each is also known by its lines, by the password in it, and as JSON writes it."""
        parts = {
            part
            for each in values
            for part in (each, *each.splitlines(), *re.findall(r"://[^/:]*:([^/@]+)@", each))
        }
        parts |= set(map(unquote, parts))
        forms = {
            form
            for each in parts
            if len(each) >= _SHORTEST
            for form in (each, json.dumps(each)[1:-1], json.dumps(each, ensure_ascii=False)[1:-1])
        }
        self._share(forms.difference(self.values))
        self.values = sorted(forms.union(self.values), key=len, reverse=True)

    def _share(self, values: Iterable[str]) -> None:
        if self._file is not None:
            os.write(self._file, b"".join(os.fsencode(each) + b"\0" for each in values))

    @contextmanager
    def shared(self) -> Iterator[int]:
        """An open file with no name, for `codec.masked` in other processes. It follows a login that is renewed."""
        with TemporaryFile() as file:
            self._file = file.fileno()
            try:
                self._share(self.values)
                yield self._file
            finally:
                self._file = None

    def __call__(self, text: AnyStr) -> AnyStr:
        for value in self.values:
            if isinstance(text, str):
                text = text.replace(value, MASK)
            else:
                text = text.replace(value.encode(errors="surrogateescape"), MASK.encode())
        return text
