"""Every action, declared once. This table feeds the keys, the footer, the palette, the help and the docs."""

from functools import partial

from famtui.console.actions import agents, clearing, finishing, looking, navigation, writing
from famtui.console.actions.ui import ACT, LOOK, MOVE, Action
from famtui.console.views.catalogue import VIEWS

# fmt: off
ACTIONS = (
    Action("release", ("r",), "Release", "Put stuck or set-aside work back, to be delivered again",
           ACT, clearing.release, "a reserved message or a claimed task", hinted=True),
    Action("close", ("x",), "Close", "Compact, promote and archive a session; or merge a proposal",
           ACT, finishing.close, "an open session or proposal", hinted=True),
    Action("compact", ("c",), "Compact", "Write a session's minutes beside its log",
           ACT, finishing.compact, "a session", hinted=True),
    Action("promote", ("p",), "Promote", "Commit a session's minutes in your checkout",
           ACT, finishing.promote, "a session", hinted=True),
    Action("archive", ("a",), "Archive", "Archive a session, or reopen an archived one",
           ACT, finishing.archive, "a session", hinted=True),
    Action("message", ("m",), "Message", "Reply, write to agents, or in Sessions add an entry",
           ACT, writing.message, hinted=True),
    Action("forward", ("f",), "Forward", "Forward mail to another mailbox",
           ACT, writing.forward, "a message", hinted=True),
    Action("dismiss", ("d",), "Dismiss", "Ack your mail or an alert, park, cancel, or set damage aside",
           ACT, clearing.dismiss, "something unfinished", hinted=True),
    Action("evaluate", ("e",), "Run checks", "Run a proposal's checks, or a claim's command",
           ACT, finishing.evaluate, "an open proposal or a claim", hinted=True),
    Action("pause", ("w",), "Pause", "Pause or resume waking an agent",
           ACT, agents.pause, "an agent in Team", hinted=True),
    Action("pause_all", ("W",), "Pause all", "Pause or resume waking every agent", ACT, agents.pause_all),
    Action("output", ("o",), "Output", "Read the output of an agent's runs",
           LOOK, agents.output, "an agent that has a loop", hinted=True),
    Action("new", ("n",), "New", "Post a task, or start a discussion or a contract", ACT, writing.new, hinted=True),
    Action("snooze", ("z",), "Snooze", "Snooze a finding until it changes, or wake it",
           ACT, clearing.snooze, "a finding", takes_any=True),
    Action("caught_up", (".",), "Caught up", "Start the next brief from what is shown now", ACT, clearing.catch_up),
    Action("unbind", (), "Unbind", "Free the conversations that wrote as this agent",
           ACT, agents.unbind, "an agent in Team"),
    Action("undo", ("u",), "Undo", "Undo your latest action", ACT, clearing.undo, hinted=True),
    Action("mark", ("space",), "Mark", "Mark a row, to act on several at once",
           ACT, None, "a row", takes_any=True, hinted=True),
    Action("filter", ("/",), "Filter", "Filter this list", LOOK, hinted=True),
    Action("search", ("s",), "Search", "Search all mail, tasks and sessions", LOOK, navigation.search, hinted=True),
    Action("brief", ("b",), "Brief", "Read all that happened since you last looked", LOOK, looking.whole_brief),
    Action("snoozed", ("Z",), "Snoozed", "List the snoozed findings", LOOK, navigation.snoozed),
    Action("raw", ("v",), "Raw", "Show the file as it is stored",
           LOOK, looking.raw, "a row that is a file", hinted=True),
    Action("copy", ("y",), "Copy", "Copy the id", LOOK, looking.copy, "a row", takes_any=True),
    Action("log", ("L",), "Log", "Show the log of your actions", LOOK, looking.action_log),
    Action("palette", (":",), "Commands", "Find a command, or switch fam", LOOK, navigation.palette, hinted=True),
    Action("theme", (), "Theme", "Switch between dark and light", LOOK),
    Action("help", ("?",), "Help", "Show the keys", LOOK, looking.show_help),
    Action("quit", ("q",), "Quit", "Quit", LOOK),
    *(Action(name, (view.key,), view.name, f"Go to {view.name}", MOVE, partial(navigation.go, view))
      for name, view in VIEWS.items()),
    Action("open", ("enter",), "Open", "Open the row: go to it, or read it at full size", MOVE),
    Action("back", ("escape",), "Back", "Go back; clear the marks, then the filter", MOVE),
    Action("next_pane", ("tab",), "Next pane", "Go to the next pane", MOVE),
    Action("previous_pane", ("shift+tab",), "Previous pane", "Go to the previous pane", MOVE),
    Action("left", ("h", "left"), "Left", "Go to the pane on the left", MOVE),
    Action("right", ("l", "right"), "Right", "Go to the pane on the right", MOVE),
    Action("next_place", ("]",), "Next place", "Show the next mailbox or state", MOVE),
    Action("previous_place", ("[",), "Previous place", "Show the previous one", MOVE),
)
# fmt: on
DEFAULT_KEYS = {action.name: action.keys for action in ACTIONS}
