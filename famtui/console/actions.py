"""Every action, declared once. This table feeds the keys, the footer, the palette, the help and the docs."""

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from famstore.errors import Refused
from famstore.fam.names import suggestion
from famstore.oversight.finding import Target
from famstore.oversight.releasing import can_release
from famstore.sessions.session import Session
from famtui.console.content import Selection
from famtui.console.flows import acting, looking, moving
from famtui.console.views.catalogue import VIEWS

if TYPE_CHECKING:
    from famtui.console.desk import Desk

ACT, LOOK, MOVE = GROUPS = ("Act", "Look", "Move")
_REACTION = 0.4  # a key this soon after a row vanished was meant for that row


@dataclass(frozen=True)
class Action:
    name: str
    keys: tuple[str, ...]
    label: str
    help: str
    group: str
    run: Callable[["Desk", Selection], Awaitable[None] | None]
    accepts: Callable[[Target], bool] | None = None
    """Which targets it applies to. None if it needs no selection."""
    needs: str = ""
    hinted: bool = False

    def narrowed(self, selection: Selection) -> Selection:
        targets = [target for target in selection.targets if self.accepts is None or self.accepts(target)]
        return Selection(selection.items, targets, selection.fixes)

    def why_not(self, selection: Selection) -> str | None:
        if self.accepts is None or any(map(self.accepts, selection.targets)):
            return None
        return f"{self.label} needs {self.needs}."

    def label_for(self, selection: Selection) -> str:
        reopens = self.name == "archive" and all(map(_is_archived, selection.targets))
        return "Reopen" if reopens else self.label


def _is_session(target: Target) -> bool:
    return isinstance(target, Session)


def _is_archived(target: Target) -> bool:
    return isinstance(target, Session) and target.archived


def _is_closable(target: Target) -> bool:
    return isinstance(target, Session) and not (target.archived and target.is_promoted)


def _anything(target: Target) -> bool:
    return True


# fmt: off
ACTIONS = (
    Action("release", ("r",), "Release", "Put a reserved message or a claimed task back",
           ACT, acting.release, can_release, "a reserved message or a claimed task", hinted=True),
    Action("close", ("x",), "Close", "Close a session: compact, promote and archive it",
           ACT, acting.close, _is_closable, "a session that is still open", hinted=True),
    Action("compact", ("c",), "Compact", "Write a session's minutes beside its log",
           ACT, acting.compact, _is_session, "a session", hinted=True),
    Action("promote", ("p",), "Promote", "Commit a session's minutes in your checkout",
           ACT, acting.promote, _is_session, "a session", hinted=True),
    Action("archive", ("a",), "Archive", "Archive a session, or reopen an archived one",
           ACT, acting.archive, _is_session, "a session", hinted=True),
    Action("undo", ("u",), "Undo", "Undo your latest action", ACT, acting.undo, hinted=True),
    Action("mark", ("space",), "Mark", "Mark a row, to act on several at once",
           ACT, moving.mark, _anything, "a row", hinted=True),
    Action("filter", ("/",), "Filter", "Filter this list", LOOK, moving.filter_rows, hinted=True),
    Action("raw", ("v",), "Raw", "Show the file as it is stored",
           LOOK, looking.raw, _anything, "a row", hinted=True),
    Action("copy", ("y",), "Copy", "Copy the id", LOOK, looking.copy, _anything, "a row"),
    Action("log", ("L",), "Log", "Show the log of your actions", LOOK, looking.action_log),
    Action("palette", (":",), "Commands", "Find a command by name", LOOK, looking.palette, hinted=True),
    Action("theme", (), "Theme", "Switch between dark and light", LOOK, looking.switch_theme),
    Action("help", ("?",), "Help", "Show the keys", LOOK, looking.show_help),
    Action("quit", ("q",), "Quit", "Quit", LOOK, moving.leave),
    *(Action(view.name.lower(), (str(number),), view.name, f"Go to {view.name}", MOVE, partial(moving.go, view))
      for number, view in enumerate(VIEWS, 1)),
    Action("open", ("enter",), "Open", "Open the row: go to it, or read it at full size", MOVE, moving.open_row),
    Action("back", ("escape",), "Back", "Go back; clear the marks, then the filter", MOVE, moving.back),
    Action("next_pane", ("tab",), "Next pane", "Go to the next pane", MOVE, partial(moving.pane, 1, True)),
    Action("previous_pane", ("shift+tab",), "Previous pane", "Go to the previous pane",
           MOVE, partial(moving.pane, -1, True)),
    Action("left", ("h", "left"), "Left", "Go to the pane on the left", MOVE, partial(moving.pane, -1, False)),
    Action("right", ("l", "right"), "Right", "Go to the pane on the right", MOVE, partial(moving.pane, 1, False)),
    Action("next_place", ("]",), "Next place", "Show the next mailbox or state", MOVE, partial(moving.place, 1)),
    Action("previous_place", ("[",), "Previous place", "Show the previous one", MOVE, partial(moving.place, -1)),
)
# fmt: on


class Keymap:
    """The keys in force: the defaults, under the operator's own."""

    def __init__(self, chosen: Mapping[str, str] | None = None) -> None:
        self.problems: list[str] = []
        self._keys = {action.name: action.keys for action in ACTIONS}
        for name, key in (chosen or {}).items():
            if name not in self._keys:
                self.problems.append(
                    f"keys.{name} is not an action. {suggestion(name, self._keys, '')}".strip()
                )
                continue
            self._keys = {other: tuple(k for k in keys if k != key) for other, keys in self._keys.items()}
            self._keys[name] = (key,)
        self._actions = {key: action for action in ACTIONS for key in self._keys[action.name]}

    def keys(self, name: str) -> tuple[str, ...]:
        return self._keys[name]

    def key(self, name: str) -> str:
        return next(iter(self._keys[name]), "")

    def action(self, key: str) -> Action | None:
        return self._actions.get(key)


def available(desk: "Desk") -> list[Action]:
    return [action for action in ACTIONS if not (desk.read_only and action.group == ACT)]


async def perform(action: Action, desk: "Desk", selection: Selection) -> None:
    if action not in available(desk):
        why = desk.frame.scene.snapshot.read_only if desk.frame else ""
        raise Refused(why or "The console is read-only.")
    if reason := action.why_not(selection):
        raise Refused(reason)
    aimed = action.group == ACT and action.accepts and not desk.active.marks
    if aimed and time.monotonic() - desk.active.displaced_at < _REACTION:
        desk.active.displaced_at = 0
        raise Refused("What was selected went away just now, so nothing was done.")
    if running := action.run(desk, action.narrowed(selection)):
        await running
