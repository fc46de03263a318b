"""Code as text with tones. Pygments finds the tokens, and the theme has the colours."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from functools import cache
from pathlib import PurePosixPath

from pygments import lexers
from pygments.lexer import Lexer
from pygments.token import Token, _TokenType

from famtui.console.content import Span
from famtui.console.tones import ACCENT, DIM, GOOD, KEYWORD, PLAIN, STRONG, WARN

_LONGEST = 500  # some lexers take minutes over one long line
_WORD = re.compile(r"\w+|\s+|.", re.S)
_TONES = {
    Token: PLAIN,
    Token.Comment: DIM,
    **dict.fromkeys((Token.Keyword, Token.Operator.Word, Token.Name.Tag, Token.Comment.Preproc), KEYWORD),
    **dict.fromkeys((Token.String, Token.Generic.Inserted), GOOD),
    **dict.fromkeys((Token.Number, Token.Keyword.Constant, Token.Generic.Deleted), WARN),
    **dict.fromkeys(
        (Token.Name.Function, Token.Name.Class, Token.Name.Decorator, Token.Name.Builtin), ACCENT
    ),
    **dict.fromkeys((Token.Generic.Heading, Token.Generic.Subheading), STRONG),
}
Range = tuple[int, int]


@cache
def _languages() -> dict[str, tuple[str, ...]]:
    """Each name that Pygments knows, and its files' patterns. Its own look-up by file is too slow for a key."""
    return {
        alias: patterns
        for _, aliases, patterns, _ in lexers.get_all_lexers(plugins=False)
        for alias in aliases
    }


def language_of(path: str) -> str:
    name, suffix = PurePosixPath(path).name, PurePosixPath(path).suffix
    fitting = [
        alias
        for alias, patterns in _languages().items()
        if any(
            each in (name, f"*{suffix}")
            or (each[0] != "*" and each[:3] == name[:3] and fnmatchcase(name, each))
            for each in patterns
        )
    ]
    return suffix[1:] if suffix[1:] in fitting else min(fitting, key=len, default="")


@cache
def lexer(language: str) -> Lexer | None:
    return lexers.get_lexer_by_name(language) if language in _languages() else None


@cache
def _tone(token: _TokenType) -> str:
    return next(_TONES[each] for each in reversed(token.split()) if each in _TONES)


def coloured(lines: list[str], language: str) -> Iterator[list[Span]]:
    """A line at a time, so that only as much is lexed as is shown. Each has exactly the text that it was given."""

    def lexed(chosen: Lexer) -> Iterator[list[Span]]:
        spans: list[Span] = []
        text = "".join(f"{line if len(line) <= _LONGEST else ''}\n" for line in lines)
        for _, token, value in chosen.get_tokens_unprocessed(text):
            *ended, rest = value.split("\n")
            for piece in ended:
                yield [*spans, (piece, _tone(token))]
                spans = []
            spans.append((rest, _tone(token)))

    found = lexed(chosen) if (chosen := lexer(language.lower())) else iter(())
    for line in lines:
        spans = next(found, [])
        yield spans if "".join(text for text, _ in spans) == line else [(line, PLAIN)]


def of_text(text: str, language: str) -> list[Span]:
    return [span for line in coloured(text.split("\n"), language) for span in (("\n", PLAIN), *line)][1:]


def changed_words(line: str, other: str) -> list[Range]:
    """Where it differs from the line that it replaces, or is replaced by. Nowhere, if little is the same."""
    if max(len(line), len(other)) > _LONGEST:
        return []
    words = _WORD.findall(line)
    matcher = SequenceMatcher(None, words, _WORD.findall(other), autojunk=False)
    same = "".join(
        word for start, _, size in matcher.get_matching_blocks() for word in words[start : start + size]
    )
    if 4 * len("".join(same.split())) < len("".join((line + other).split())):
        return []
    edits = ((start, end) for tag, start, end, _, _ in matcher.get_opcodes() if tag in ("replace", "delete"))
    return [(len("".join(words[:start])), len("".join(words[:end]))) for start, end in edits]
