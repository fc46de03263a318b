"""What arrives from the terminal, before it is parsed into keys.

A terminal that doesn't bracket a paste sends it as keys, and each letter would run an action. Nobody types a
sentence in one instant, so text that arrives so is a burst.
"""

import codecs
import re
from collections.abc import Iterator

_OPENS, _CLOSES = "\x1b[200~", "\x1b[201~"
# The kitty protocol's text from an input method. Textual gives up on a sequence of over 32 characters.
_COMMITTED = re.compile(r"\x1b\[\d*(?::\d*){0,2};[\d:]*;(\d{1,7}(?::\d{1,7})+)u")
_UNFINISHED = re.compile(r"\x1b(?:\[[\d:;]*)?\Z")
_CONTROL_KEY = re.compile(r"[\x01-\x08\x0e-\x1f\x7f]")
_SAME_BURST = 0.05
_LONGEST_HELD = 2**16


class Burst(str):
    __slots__ = ()


def _text_of(committed: re.Match[str]) -> str:
    codes = (int(each) for each in committed[1].split(":"))
    return "".join(chr(code) for code in codes if 32 <= code < 0x110000 and not 0xD800 <= code < 0xE000)


def _is_prose(text: str) -> bool:
    """A held key, a few quick ones, or any with a control key among them, are not."""
    has_words = len(text) >= 12 or (len(text) >= 6 and re.search(r"\w\s+\w", text))
    return (
        bool(has_words)
        and not _CONTROL_KEY.search(text)
        and len({each for each in text if each.isalpha()}) >= 4
    )


class Typed:
    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("ignore").decode
        self._held, self._is_bracketed, self._burst_at = "", False, -1.0

    @property
    def is_holding(self) -> bool:
        """The start of a sequence, or a lone Esc. Feeding nothing lets it go."""
        return bool(self._held)

    def feed(self, data: bytes, now: float) -> Iterator[str]:
        text, self._held = self._held + self._decode(data), ""
        if data and (tail := _UNFINISHED.search(text)) and len(tail[0]) < _LONGEST_HELD:
            text, self._held = text[: tail.start()], tail[0]
        was_bracketed = self._is_bracketed
        if _OPENS in text or _CLOSES in text:
            self._is_bracketed = text.rfind(_OPENS) > text.rfind(_CLOSES)
        goes_on = now - self._burst_at < _SAME_BURST and "\x1b" not in text
        if text and not was_bracketed and (goes_on or _is_prose(text)):
            self._burst_at = now if len(data) > 500 or goes_on else -1.0  # a long paste comes in pieces
            yield Burst(text)
        elif text:
            yield _COMMITTED.sub(_text_of, text)
