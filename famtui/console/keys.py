"""Keys by name: how they are spelled on screen, and which action each runs."""

from collections.abc import Mapping

SCROLLING = (
    (("j", "k", "down", "up"), "Move down or up"),
    (("g", "G"), "Go to the start or the end"),
    (("pagedown", "pageup"), "Move by a page"),
)
IN_A_REVIEW = {
    "file": (("]", "["), "Go to the next file, or the previous one"),
    "change": (("J", "K"), "Go to the train's next change, or the previous one"),
    "hunk": (("}", "{"), "Go to the next hunk, or the previous one"),
    "critique": ((")", "("), "Go to the next critique, or the previous one"),
    "search": (("/",), "Search the diff"),
    "match": (("n", "N"), "Go to the next match, or the previous one"),
    "viewed": (("space",), "Mark the file as viewed, and go to the next that is not"),
    "fold": (("enter",), "Unfold a generated, binary or large file, or fold it again"),
    "since": (("i",), "Show only what changed since you last looked, or all of it again"),
    "list": (("f",), "Hide the list of files, or show it"),
    "comment": (("c",), "Comment on the line under the cursor; in the overview, on the whole"),
    "general": (("C",), "Comment on the whole"),
}
"""They come before the keys of the lists. Where there are two, the second goes backwards."""
_SPELLINGS = {"escape": "Esc", "enter": "Enter", "tab": "Tab", "shift+tab": "Shift+Tab", "space": "space"}
_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→", "pageup": "PgUp", "pagedown": "PgDn"}


def spelled(key: str) -> str:
    return _SPELLINGS.get(key) or _ARROWS.get(key) or (key.title() if len(key) > 1 else key)


class Keymap:
    """The default keys, under the operator's own."""

    def __init__(self, defaults: Mapping[str, tuple[str, ...]], chosen: Mapping[str, str]) -> None:
        free = {name: tuple(k for k in keys if k not in chosen.values()) for name, keys in defaults.items()}
        self.keys = free | {name: (key,) for name, key in chosen.items()}
        self._names = [(key, name) for name, keys in self.keys.items() for key in keys]

    def names(self, key: str) -> list[str]:
        """Where two actions share a key, it runs the first that applies."""
        return [name for each, name in self._names if each == key]

    def key(self, name: str) -> str:
        return next(iter(self.keys[name]), "")
