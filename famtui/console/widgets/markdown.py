"""An agent's Markdown, made to show everything that was typed.

HTML, entities and link definitions would each hide or change text, so they are switched off.
"""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderResult
from rich.padding import Padding
from rich.style import Style
from rich.text import Text
from rich.theme import Theme

from famtui.console import syntax
from famtui.console.tones import ACCENT, DIM

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.disable(["entity", "reference", "image"])


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = self.text.plain.rstrip()
        spans = syntax.of_text(code, self.lexer_name) if self.lexer_name != "text" else [(code, ACCENT)]
        yield Padding(
            Text.assemble(*((text, f"tone.{tone}") for text, tone in spans), overflow="fold"), (0, 0, 0, 2)
        )


class Prose(markdown.Markdown):
    elements: ClassVar[dict[str, type[markdown.MarkdownElement]]] = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"


def theme(tones: dict[str, Style]) -> Theme:
    accent, dim = tones[ACCENT], tones[DIM]
    styles = dict.fromkeys(("code", "code_block", "link", "link_url"), accent)
    styles |= dict.fromkeys(("block_quote", "hr", "item.bullet", "item.number", "list", "table.border"), dim)
    styles |= dict.fromkeys(("table.header", *(f"h{level}" for level in range(1, 7))), Style(bold=True))
    own = {f"tone.{name}": style for name, style in tones.items()}
    return Theme(own | {f"markdown.{name}": style for name, style in styles.items()})
