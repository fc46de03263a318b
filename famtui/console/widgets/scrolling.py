"""Key names, and the keys that scroll whatever has the focus."""

from textual import events

from famtui.console.widgets.document import Document
from famtui.console.widgets.rowlist import RowList

_LINES = {"j": 1, "down": 1, "k": -1, "up": -1}
_PAGES = {"pagedown": 1, "ctrl+f": 1, "ctrl+d": 0.5, "pageup": -1, "ctrl+b": -1, "ctrl+u": -0.5}
_ENDS = {"g": 0, "home": 0, "G": 2**40, "end": 2**40}


def name_of(event: events.Key) -> str:
    """A printable key goes by its character, so `/` and not `slash`."""
    is_text = (
        event.is_printable or (event.character or "") > "\x9f"
    )  # Python takes wide spaces and joiners for none
    printable = is_text and event.character != " " and "+" not in event.key.removeprefix("shift+")
    return event.character if printable and event.character else event.key


def scroll(widget: RowList | Document, key: str) -> bool:
    if key in _ENDS:
        widget.move_to(_ENDS[key])
    elif key in _LINES or key in _PAGES:
        widget.step(_LINES.get(key) or int(_PAGES[key] * max(widget.size.height - 1, 2)))
    else:
        return False
    return True
