"""An issue's or a comment's text, less what its readers on the forge could not see."""

import re
import unicodedata

from markdown_it import MarkdownIt

from famstore.text import sanitise

_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?)"
_IN_CODE_OR_HIDDEN = r"(?s)((?<![\\`])(`++)(?:(?!\n\n).){1,2000}?(?<!`)\2(?!`))|<!--.*?-->|(?m:^ {0,3})<!--.*"
_UNUSED_LINK = r"(?m)^ {0,3}\[[^\]\n]*\]: *(?:#|<>)(?: .*)?$"
_JOINERS = "\u200c\u200d"


def _is_hidden(character: str) -> bool:
    is_a_selector = 0xE0100 <= ord(character) <= 0xE01EF
    return is_a_selector or (unicodedata.category(character) == "Cf" and character not in _JOINERS)


def _without_comments(prose: str) -> str:
    return re.sub(_UNUSED_LINK, "", re.sub(_IN_CODE_OR_HIDDEN, lambda found: found[1] or "", prose))


def as_shown(text: str) -> str:
    """HTML comments go, except in code, where they show. So do escape codes and characters with no width."""
    text = re.sub(_ESCAPES, "", re.sub(r"\r\n?", "\n", text))
    text = text if text.isascii() else "".join(each for each in text if not _is_hidden(each))
    lines, pieces, done = text.split("\n"), [], 0
    for start, end in (
        t.map for t in MarkdownIt().parse(text) if t.type in ("fence", "code_block") and t.map
    ):
        pieces += [_without_comments("\n".join(lines[done:start]))] * (start > done) + [
            "\n".join(lines[start:end])
        ]
        done = end
    return sanitise("\n".join([*pieces, _without_comments("\n".join(lines[done:]))])).strip()
