"""The console's colours. Every state also has a word or a symbol, so none depends on them."""

import os

from textual.theme import Theme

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


def wants_no_colour() -> bool:
    return bool(os.environ.get("NO_COLOR"))


def default_theme() -> str:
    """Light where the terminal says that its background is."""
    light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return os.environ.get("TEXTUAL_THEME") or (LIGHT.name if light else DARK.name)
