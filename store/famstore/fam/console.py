"""The names that the console's settings may use. They are here so that no front end judges a setting."""

import re

from famstore.errors import Refused
from famstore.fam.names import suggestion

VIEWS = ("home", "mail", "reservations", "tasks", "sessions", "agents", "changes")
"""In the order of their tabs."""
PLACES = ("leases", "contracts", "team", "runs", "feed", "proposals")
"""Parts of those that a key can go straight to."""
ACTIONS = (
    *("release", "close", "compact", "promote", "archive", "message", "forward", "dismiss", "evaluate"),
    *("pause", "pause_all", "output", "new", "snooze", "caught_up", "unbind", "undo", "mark", "filter"),
    *("allow", "night", "stop_run", "take_over", "shell", "edit", "send_back", "propose", "push"),
    *(
        "search",
        "brief",
        "snoozed",
        "raw",
        "copy",
        "log",
        "palette",
        "theme",
        "help",
        "quit",
        "plan",
        *VIEWS,
        *PLACES,
    ),
    *("open", "back", "next_pane", "previous_pane", "left", "right", "next_place", "previous_place"),
)
THEMES = (
    *("dark", "light", "textual-dark", "textual-light", "nord"),
    *("gruvbox", "catppuccin-mocha", "dracula", "tokyo-night", "monokai"),
    *("flexoki", "catppuccin-latte", "catppuccin-frappe", "catppuccin-macchiato", "solarized-light"),
    *("solarized-dark", "rose-pine", "rose-pine-moon", "rose-pine-dawn", "atom-one-dark"),
    *("atom-one-light", "ansi-dark", "ansi-light"),
)
"""famtui's two, then Textual's."""
_NAMED = "enter|escape|tab|space|backspace|delete|insert|home|end|pageup|pagedown|up|down|left|right|f\\d\\d?"
_KEY = re.compile(rf"\S|((ctrl|shift|alt)\+)*({_NAMED})|((ctrl|shift|alt)\+)+[a-z0-9]")


def theme(name: str) -> str:
    if name and name not in THEMES:
        raise Refused(suggestion(name, THEMES, "Use dark or light."))
    return name


def sound_keys(chosen: dict[str, str], problems: list[str]) -> dict[str, str]:
    """What is wrong with the others is added to `problems`."""
    taken: dict[str, str] = {}
    for name, key in chosen.items():
        if name not in ACTIONS:
            problems.append(f"keys.{name} is not an action. {suggestion(name, ACTIONS, '')}".strip())
        elif not _KEY.fullmatch(key):
            problems.append(f"keys.{name} is wrong. Give one character, or a name such as ctrl+r or f5.")
        elif taken.setdefault(key, name) != name:
            problems.append(f"keys.{name} has the same key as keys.{taken[key]}.")
    return {name: key for key, name in taken.items()}
