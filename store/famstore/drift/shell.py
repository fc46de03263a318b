"""The commands that a line of shell runs, as lists of words. Quoted text and here-documents run nothing."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile, pairwise

_HERE_DOCUMENT = r"""(?s)(?<!<)<<-?\s*(['"]?)(\w+)\1([^\n]*)\n.*?\n\s*\2(?=\n|$)"""
_SEPARATORS = "();|&\n`"
_LEADING = (
    r"\w+=.*|-.*|[{!]|[\d.]+[smh]?|sudo|env|time|timeout|nice|nohup|exec|command|xargs|if|then|else|do|while"
)
_DEEPEST = 4


def _simple(line: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    with suppress(ValueError):  # a quote that is never closed
        for word in lexer:
            if word and not word.strip(_SEPARATORS):
                yield words
                words = []
            else:
                words.append(word)
    yield words


def commands(line: str, depth: int = 0) -> Iterator[list[str]]:
    """Without what only starts them, such as `sudo`, and with those inside `sh -c`, `$(…)` and `find -exec`."""
    line = re.sub(r"(?m)^\s*#.*$", "", re.sub(_HERE_DOCUMENT, r"\3", line.replace("\\\n", " ")))
    for words in _simple(line) if depth < _DEEPEST else ():
        if not (words := list(dropwhile(lambda word: re.fullmatch(_LEADING, word), words))):
            continue
        name = words[0].rpartition("/")[2]
        yield [name, *words[1:]]
        inner = [found for word in words for found in re.findall(r"\$\(([^()]*)\)", word)]
        if name in ("sh", "bash", "zsh", "dash"):
            inner += (after for flag, after in pairwise(words) if re.fullmatch(r"-\w*c", flag))
        elif name == "eval":
            inner.append(" ".join(words[1:]))
        elif name == "find" and "-exec" in words:
            inner.append(shlex.join(words[words.index("-exec") + 1 :]))
        for each in inner:
            yield from commands(each, depth + 1)
