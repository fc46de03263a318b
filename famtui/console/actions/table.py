"""Every action, declared once. This table feeds the keys, the footer, the palette, the help and the docs."""

from functools import partial

from famstore.oversight.findings.items import ALL
from famstore.proposals.fold import OPEN
from famstore.tasks.task import CLAIMED
from famtui.console.actions import navigation
from famtui.console.actions.ui import ACT, LOOK, MOVE, Action
from famtui.console.views.catalogue import TABS, VIEWS

_PLACES = (
    ("feed", ("8",), "Feed", "the feed, in Agents", "feed", None),
    ("contracts", ("9",), "Contracts", "the contracts, in Tasks", "contracts", None),
    ("runs", ("0",), "Runs", "the runs, in Agents", "runs", None),
    ("leases", (), "Leases", "the leases, in Tasks", "tasks", CLAIMED),
    ("team", (), "Team", "the team, in Agents", "team", ALL),
    ("proposals", (), "Open changes", "the open changes, in Changes", "changes", OPEN),
)
# fmt: off
ACTIONS = (
    Action("open", ("enter",), "Open", "Review a change; go to a row's item, or read it at full size", MOVE),
    Action("release", ("r",), "Release", "Put stuck, stalled or set-aside work back, to be tried again",
           ACT, "clearing.release", "a reserved message or a claimed task", hinted=True),
    Action("allow", ("A",), "Allow", "Allow a request, once or always; or approve a change",
           ACT, "steering.allow", "a request or an open change", hinted=True),
    Action("close", ("x",), "Close", "Land the train, merge a change, or close a session",
           ACT, "finishing.close", "an open session, a change or the train", hinted=True),
    Action("push", ("p",), "Push", "Push the train as one pull request, or update that",
           ACT, "finishing.push", "the train", hinted=True),
    Action("send_back", ("R",), "Send back", "Send a change back to its author, with your comments",
           ACT, "judging.send_back", "an open change, the train or unproposed work", hinted=True),
    Action("propose", ("P",), "Propose", "Propose the work that an agent has left unproposed",
           ACT, "judging.propose", "unproposed work", hinted=True),
    Action("compact", ("c",), "Compact", "Write a session's minutes beside its log",
           ACT, "finishing.compact", "a session", hinted=True),
    Action("promote", ("p",), "Promote", "Commit a session's minutes in your checkout",
           ACT, "finishing.promote", "a session", hinted=True),
    Action("archive", ("a",), "Archive", "Archive a session, or reopen an archived one",
           ACT, "finishing.archive", "a session", hinted=True),
    Action("message", ("m",), "Message", "Reply, write to agents, or in Sessions add an entry",
           ACT, "writing.message", hinted=True),
    Action("forward", ("f",), "Forward", "Forward mail to another mailbox",
           ACT, "writing.forward", "a message", hinted=True),
    Action("dismiss", ("d",), "Dismiss", "Deny, ack, park, cancel, leave out of the train, or set aside",
           ACT, "clearing.dismiss", "something unfinished", hinted=True),
    Action("evaluate", ("e",), "Run checks", "Run a change's checks, or a claim's command",
           ACT, "finishing.evaluate", "an open change or a claim", hinted=True),
    Action("night", ("S",), "Start/stop", "Start the night in the background, or stop it", ACT, "evening.night"),
    Action("stop_run", ("K",), "Stop run", "Stop an agent's run",
           ACT, "steering.stop_run", "an agent that is in a run", hinted=True),
    Action("take_over", ("t",), "Take over", "Open an agent's program here, in its conversation",
           ACT, "steering.take_over", "an agent or a run", hinted=True),
    Action("shell", ("!",), "Shell", "Open a shell in an agent's worktree",
           ACT, "steering.shell", "an agent or a run", hinted=True),
    Action("pause", ("w",), "Pause", "Pause or resume waking an agent",
           ACT, "agents.pause", "an agent in Agents", hinted=True),
    Action("pause_all", ("W",), "Pause all", "Pause or resume waking every agent", ACT, "agents.pause_all"),
    Action("output", ("o",), "Output", "Read the output of an agent's runs",
           LOOK, "agents.output", "an agent that has a loop", hinted=True),
    Action("plan", ("o",), "Load a plan", "Load a plan or issues, or have an agent draft a plan",
           ACT, "evening.plan"),
    Action("new", ("n",), "New", "Post a task, or start a discussion or a contract",
           ACT, "writing.new", hinted=True),
    Action("edit", ("E",), "Edit", "Change a task's text, owner, order or priority",
           ACT, "writing.edit", "a task that is in the queue", hinted=True),
    Action("snooze", ("z",), "Snooze", "Snooze a finding until it changes, or wake it",
           ACT, "clearing.snooze", "a finding", takes_any=True),
    Action("caught_up", (".",), "Caught up", "Start the next brief from what is shown now",
           ACT, "clearing.catch_up"),
    Action("unbind", (), "Unbind", "Free the conversations that wrote as this agent",
           ACT, "agents.unbind", "an agent in Agents"),
    Action("undo", ("u",), "Undo", "Undo your latest action", ACT, "clearing.undo", hinted=True),
    Action("mark", ("space",), "Mark", "Mark a row, to act on several at once",
           ACT, None, "a row", takes_any=True, hinted=True),
    Action("filter", ("/",), "Filter", "Filter this list", LOOK, hinted=True),
    Action("search", ("s",), "Search", "Search all mail, tasks and sessions", LOOK, navigation.search, hinted=True),
    Action("brief", ("b",), "Brief", "Read all that happened since you last looked", LOOK, "looking.whole_brief"),
    Action("snoozed", ("Z",), "Snoozed", "List the snoozed findings", LOOK, navigation.snoozed),
    Action("raw", ("v",), "Raw", "Show the file as it is stored",
           LOOK, "looking.raw", "a row that is a file", hinted=True),
    Action("copy", ("y",), "Copy", "Copy the id", LOOK, "looking.copy", "a row", takes_any=True),
    Action("log", ("L",), "Log", "Show the log of your actions", LOOK, "looking.action_log"),
    Action("palette", (":",), "Commands", "Find a command, or switch fam", LOOK, navigation.palette, hinted=True),
    Action("theme", (), "Theme", "Switch between dark and light", LOOK),
    Action("help", ("?",), "Help", "Show the keys", LOOK, "looking.show_help"),
    Action("quit", ("q",), "Quit", "Quit", LOOK),
    *(Action(name, (tab.key,), tab.label, f"Go to {tab.label}", MOVE, partial(navigation.go, tab.first, None))
      for name, tab in TABS.items()),
    *(Action(name, keys, label, f"Go to {words}", MOVE, partial(navigation.go, VIEWS[view], place))
      for name, keys, label, words, view, place in _PLACES),
    Action("back", ("escape",), "Back", "Go back; clear the marks, then the filter", MOVE),
    Action("next_pane", ("tab",), "Next pane", "Go to the next pane", MOVE),
    Action("previous_pane", ("shift+tab",), "Previous pane", "Go to the previous pane", MOVE),
    Action("left", ("h", "left"), "Left", "Go to the pane on the left", MOVE),
    Action("right", ("l", "right"), "Right", "Go to the pane on the right", MOVE),
    Action("next_place", ("]",), "Next place", "Show the view's next place, such as a mailbox", MOVE),
    Action("previous_place", ("[",), "Previous place", "Show the previous one", MOVE),
)
# fmt: on
DEFAULT_KEYS = {action.name: action.keys for action in ACTIONS}
