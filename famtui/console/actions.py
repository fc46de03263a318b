"""Every action, declared once. This table feeds the keys, the footer, the palette, the help and the docs."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from famstore.checks.claims import Claim
from famstore.contracts.contract import Contract
from famstore.drift.alerts import Alert
from famstore.errors import Refused
from famstore.mail.holds import Reservation
from famstore.mail.message import NEW, Message
from famstore.oversight.finding import Target
from famstore.oversight.records import has_file
from famstore.oversight.releasing import can_release
from famstore.oversight.snapshot import Mailbox
from famstore.oversight.triage import can_dismiss, can_forward
from famstore.proposals.fold import OPEN, Proposal
from famstore.sessions.session import Session
from famstore.tasks.task import Task
from famstore.waking.status import LoopView
from famtui.console.content import Selection
from famtui.console.flows import acting, finding, looking, moving, overseeing, writing
from famtui.console.views.catalogue import VIEWS
from famtui.console.views.proposals import Judged

if TYPE_CHECKING:
    from famtui.console.desk import Desk

ACT, LOOK, MOVE = GROUPS = ("Act", "Look", "Move")
_REACTION = 0.4  # a key this soon after a row vanished was meant for that row


class Action(Struct, frozen=True):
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

    def is_hinted(self, selection: Selection) -> bool:
        """On a finding, the footer offers its fixes and not all that is possible."""
        if selection.fixes is not None and (self.accepts or self.name in ("message", "new")):
            return self.name in (*selection.fixes, "snooze", "mark")
        return self.hinted and self.why_not(selection) is None and not self._is_pointless(selection)

    def _is_pointless(self, selection: Selection) -> bool:
        """The key still answers, but the footer doesn't offer it."""
        if self.name == "release":
            return all(isinstance(target, Message) and target.state == NEW for target in selection.targets)
        if self.name == "close":
            return all(isinstance(item, Judged) and not item.gate.is_open for item in selection.items)
        return False

    def label_for(self, selection: Selection) -> str:
        first = next(iter(selection.targets), None)
        match self.name, first:
            case "archive", Session(archived=True):
                return "Reopen"
            case "release", Message(state="new" | "expired" | "parked"):
                return "Deliver"
            case "message", Message():
                return "Reply"
            case "dismiss", Message(mailbox="operator"):
                return "Ack"
            case "dismiss", Message(state="expired" | "parked"):
                return "Let rest"
            case "dismiss", Message() | Reservation():
                return "Park"
            case "dismiss", Task():
                return "Cancel task"
            case "dismiss", Alert() | Mailbox():
                return "Ack alert"
            case "dismiss", Proposal() | Contract():
                return "Withdraw" if isinstance(first, Proposal) else "Cancel"
            case "evaluate", Claim():
                return "Check"
            case "close", Proposal():
                return "Merge"
            case "pause", Mailbox(loop=LoopView(paused=True)):
                return "Resume"
        return self.label


def _is_session(target: Target) -> bool:
    return isinstance(target, Session)


def _is_closable(target: Target) -> bool:
    if isinstance(target, Proposal):
        return target.state == OPEN
    return isinstance(target, Session) and not (target.archived and target.is_promoted)


def _is_dismissable(target: Target) -> bool:
    return (
        can_dismiss(target)
        or isinstance(target, Alert)
        or (isinstance(target, Mailbox) and bool(target.alerts))
    )


def _is_runnable(target: Target) -> bool:
    return isinstance(target, Claim) or (isinstance(target, Proposal) and target.state == OPEN)


def _has_run(target: Target) -> bool:
    return isinstance(target, LoopView) or (isinstance(target, Mailbox) and target.loop is not None)


def _is_agent(target: Target) -> bool:
    return isinstance(target, LoopView) or (isinstance(target, Mailbox) and target.actor != "operator")


def _anything(target: Target) -> bool:
    return True


# fmt: off
ACTIONS = (
    Action("release", ("r",), "Release", "Put stuck or set-aside work back, to be delivered again",
           ACT, acting.release, can_release, "a reserved message or a claimed task", hinted=True),
    Action("close", ("x",), "Close", "Compact, promote and archive a session; or merge a proposal",
           ACT, overseeing.close, _is_closable, "an open session or proposal", hinted=True),
    Action("compact", ("c",), "Compact", "Write a session's minutes beside its log",
           ACT, acting.compact, _is_session, "a session", hinted=True),
    Action("promote", ("p",), "Promote", "Commit a session's minutes in your checkout",
           ACT, acting.promote, _is_session, "a session", hinted=True),
    Action("archive", ("a",), "Archive", "Archive a session, or reopen an archived one",
           ACT, acting.archive, _is_session, "a session", hinted=True),
    Action("message", ("m",), "Message", "Reply, write to agents, or in Sessions add an entry",
           ACT, writing.message, hinted=True),
    Action("forward", ("f",), "Forward", "Forward mail to another mailbox",
           ACT, writing.forward, can_forward, "a message", hinted=True),
    Action("dismiss", ("d",), "Dismiss", "Ack your mail or an alert, park, cancel, or set damage aside",
           ACT, overseeing.dismiss, _is_dismissable, "something unfinished", hinted=True),
    Action("evaluate", ("e",), "Run checks", "Run a proposal's checks, or a claim's command",
           ACT, overseeing.evaluate, _is_runnable, "an open proposal or a claim", hinted=True),
    Action("pause", ("w",), "Pause", "Pause or resume waking an agent",
           ACT, overseeing.pause, _is_agent, "an agent in Team", hinted=True),
    Action("pause_all", ("W",), "Pause all", "Pause or resume waking every agent", ACT, overseeing.pause_all),
    Action("output", ("o",), "Output", "Read the output of an agent's runs",
           LOOK, overseeing.output, _has_run, "an agent that has a loop", hinted=True),
    Action("new", ("n",), "New", "Post a task, or start a discussion or a contract", ACT, writing.new, hinted=True),
    Action("snooze", ("z",), "Snooze", "Snooze a finding until it changes, or wake it",
           ACT, acting.snooze, _anything, "a finding"),
    Action("caught_up", (".",), "Caught up", "Start the next brief from what is shown now", ACT, acting.catch_up),
    Action("unbind", (), "Unbind", "Free the conversations that wrote as this agent",
           ACT, acting.unbind, _is_agent, "an agent in Team"),
    Action("undo", ("u",), "Undo", "Undo your latest action", ACT, acting.undo, hinted=True),
    Action("mark", ("space",), "Mark", "Mark a row, to act on several at once",
           ACT, moving.mark, _anything, "a row", hinted=True),
    Action("filter", ("/",), "Filter", "Filter this list", LOOK, moving.filter_rows, hinted=True),
    Action("search", ("s",), "Search", "Search all mail, tasks and sessions", LOOK, finding.search, hinted=True),
    Action("brief", ("b",), "Brief", "Read all that happened since you last looked", LOOK, looking.whole_brief),
    Action("snoozed", ("Z",), "Snoozed", "List the snoozed findings", LOOK, moving.snoozed),
    Action("raw", ("v",), "Raw", "Show the file as it is stored",
           LOOK, looking.raw, has_file, "a row that is a file", hinted=True),
    Action("copy", ("y",), "Copy", "Copy the id", LOOK, looking.copy, _anything, "a row"),
    Action("log", ("L",), "Log", "Show the log of your actions", LOOK, looking.action_log),
    Action("palette", (":",), "Commands", "Find a command, or switch fam", LOOK, finding.palette, hinted=True),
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
