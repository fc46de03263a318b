"""The settings that only the console understands: its theme and its keys."""

from famstore.fam.names import suggestion
from famstore.fam.settings import Settings


def theme_names() -> list[str]:
    from textual.theme import BUILTIN_THEMES

    return ["dark", "light", *BUILTIN_THEMES]


def problems(settings: Settings) -> list[str]:
    from famtui.console.keymap import Keymap

    found, theme = Keymap(settings.keys).problems, settings.console.theme
    if theme and theme not in theme_names():
        found.append(f"console.theme is wrong. {suggestion(theme, theme_names(), 'Use dark or light.')}")
    return found
