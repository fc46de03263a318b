"""The keys in force: the defaults, under the operator's own."""

import re
from collections.abc import Mapping

from famstore.fam.names import suggestion
from famtui.console.actions import ACTIONS, Action

_NAMED = "enter|escape|tab|space|backspace|delete|insert|home|end|pageup|pagedown|up|down|left|right|f\\d\\d?"
_KEY = re.compile(rf"\S|((ctrl|shift|alt)\+)*({_NAMED})|((ctrl|shift|alt)\+)+[a-z0-9]")


class Keymap:
    def __init__(self, chosen: Mapping[str, str] | None = None) -> None:
        self.problems: list[str] = []
        self._keys = {action.name: action.keys for action in ACTIONS}
        taken: dict[str, str] = {}
        for name, key in (chosen or {}).items():
            if name not in self._keys:
                self.problems.append(
                    f"keys.{name} is not an action. {suggestion(name, self._keys, '')}".strip()
                )
            elif not _KEY.fullmatch(key):
                self.problems.append(
                    f"keys.{name} is wrong. Give one character, or a name such as ctrl+r or f5."
                )
            elif taken.setdefault(key, name) != name:
                self.problems.append(f"keys.{name} has the same key as keys.{taken[key]}.")
            else:
                self._keys = {other: tuple(k for k in keys if k != key) for other, keys in self._keys.items()}
                self._keys[name] = (key,)
        self._actions = {key: action for action in ACTIONS for key in self._keys[action.name]}

    def keys(self, name: str) -> tuple[str, ...]:
        return self._keys[name]

    def key(self, name: str) -> str:
        return next(iter(self._keys[name]), "")

    def action(self, key: str) -> Action | None:
        return self._actions.get(key)
