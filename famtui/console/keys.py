"""Keys by name: how they are spelled on screen, and which action each runs."""

from collections.abc import Mapping

SCROLLING = (
    (("j", "k", "down", "up"), "Move down or up"),
    (("g", "G"), "Go to the start or the end"),
    (("pagedown", "pageup"), "Move by a page"),
)
_SPELLINGS = {"escape": "Esc", "enter": "Enter", "tab": "Tab", "shift+tab": "Shift+Tab", "space": "space"}
_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "pageup": "PgUp", "pagedown": "PgDn"}


def spelled(key: str) -> str:
    return _SPELLINGS.get(key) or _ARROWS.get(key) or (key.title() if len(key) > 1 else key)


class Keymap:
    """The default keys, under the operator's own."""

    def __init__(self, defaults: Mapping[str, tuple[str, ...]], chosen: Mapping[str, str]) -> None:
        free = {name: tuple(k for k in keys if k not in chosen.values()) for name, keys in defaults.items()}
        self.keys = free | {name: (key,) for name, key in chosen.items()}
        self.actions = {key: name for name, keys in self.keys.items() for key in keys}

    def key(self, name: str) -> str:
        return next(iter(self.keys[name]), "")
