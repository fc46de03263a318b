"""The console's colours. Every state also has a word or a symbol, so none depends on them."""

import os
from typing import Any

from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.theme import Theme

from famtui.console import tones as grounds
from famtui.console.tones import ACCENT, BAD, DIM, FAINT, GOOD, KEY, KEYWORD, PLAIN, STRONG, WARN

DARK = Theme(
    name="dark",
    primary="#7aa2f7",
    secondary="#565f89",
    accent="#7dcfff",
    success="#9ece6a",
    warning="#e0af68",
    error="#f7768e",
    foreground="#c8d0ea",
    background="#16181f",
    surface="#1c1f29",
    panel="#242837",
    dark=True,
)
LIGHT = Theme(
    name="light",
    primary="#2456c4",
    secondary="#8990b3",
    accent="#006f94",
    success="#2c6e1f",
    warning="#8f5200",
    error="#bd1f45",
    foreground="#262a38",
    background="#fafaf7",
    surface="#f1f1ee",
    panel="#e4e6ec",
    dark=False,
)
WITHOUT_COLOUR = "ansi-dark"  # the terminal's own foreground and background


CURSOR, BLURRED_CURSOR = "cursor", "blurred cursor"
_styles: dict[tuple[str, bool], dict[str, Style]] = {}


def styles(app: App[Any]) -> dict[str, Style]:
    """The style of each tone. A style sheet would match them anew at each change of view."""
    if (key := (app.theme, app.no_color)) not in _styles:
        _styles[key] = _from_theme(app.current_theme, bare=app.no_color or app.current_theme.ansi)
    return _styles[key]


def _from_theme(theme: Theme, bare: bool) -> dict[str, Style]:
    variables = theme.to_color_system().generate()
    names = ("foreground", "background", "primary", "accent", "success", "warning", "error")
    text, ground, primary, accent, success, warning, error = (Color.parse(variables[name]) for name in names)
    regular = {PLAIN: text, ACCENT: accent, GOOD: success, WARN: warning, KEYWORD: primary}
    bold = {STRONG: text, BAD: error, KEY: primary}
    tones = {
        tone: Style(color=colour.rich_color, bold=tone in bold) for tone, colour in (regular | bold).items()
    }
    tones[grounds.MATCH] = Style(reverse=True)
    if bare:  # the terminal's own colours can't be blended
        tones |= dict.fromkeys((grounds.ADDED, grounds.REMOVED), Style())
        tones |= dict.fromkeys((grounds.ADDED_WORD, grounds.REMOVED_WORD), Style(bold=True, underline=True))
        return tones | {
            DIM: tones[PLAIN],
            FAINT: Style(dim=True),
            CURSOR: Style(reverse=True),
            BLURRED_CURSOR: Style(),
        }
    return tones | {
        DIM: Style(color=ground.blend(text, 0.62).rich_color),
        FAINT: Style(color=ground.blend(text, 0.36).rich_color),
        CURSOR: Style(bgcolor=ground.blend(primary, 0.26).rich_color),
        BLURRED_CURSOR: Style(bgcolor=ground.blend(text, 0.07).rich_color),
        grounds.ADDED: Style(bgcolor=ground.blend(success, 0.12).rich_color),
        grounds.REMOVED: Style(bgcolor=ground.blend(error, 0.12).rich_color),
        grounds.ADDED_WORD: Style(bgcolor=ground.blend(success, 0.3).rich_color),
        grounds.REMOVED_WORD: Style(bgcolor=ground.blend(error, 0.3).rich_color),
    }


def wants_no_colour() -> bool:
    return bool(os.environ.get("NO_COLOR"))


def default_theme() -> str:
    """Light where the terminal says that its background is."""
    light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return os.environ.get("TEXTUAL_THEME") or (LIGHT.name if light else DARK.name)


def switch(app: App[Any]) -> None:
    if not app.no_color:
        app.theme = LIGHT.name if app.current_theme.dark else DARK.name
