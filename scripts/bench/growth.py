"""What grows with a fam's history, if anything does: the hook, `prime`, `status` and search."""

import json
import random
import shutil
import sys
from functools import partial

from bench import stores
from bench.agents import worktree
from bench.measuring import FAMTUI, against, medians, memory_of, noted, p95, run, timed, within
from famstore import mail, tasks
from famstore.contracts import book
from famstore.fam import cache
from famstore.fam.handles import Fam, stand_in_agent
from famstore.notes import recall
from famstore.oversight.reports.search import Search
from famstore.team import changes

_PROMPT = json.dumps(
    {
        "hook_event_name": "UserPromptSubmit",
        "session_id": "bench",
        "prompt": "Fix the token refresh in the importer",
    }
).encode()
_COMMANDS = {"The prompt hook": ("hook", _PROMPT), "`prime`": ("prime", b"")}
_QUERIES = (
    "{a}",
    "{a} {b}",
    '"{a} {b}"',
    "ticket{n}",
    "{a} from:bo",
    "{a} state:unread since:2d",
    "to:cy",
    "zebra",
)


def _learn(fam: Fam) -> None:
    recall.learn(stand_in_agent(fam, "ada"), "The importer must refresh its token first.")


def processes(small: Fam, larges: dict[str, Fam]) -> None:
    for name, fam in larges.items():
        _learn(fam)
        here = worktree(fam, "ada")
        nothing, send, hook = medians(
            21,
            partial(run, sys.executable, "-c", "pass", cwd=here),
            partial(run, FAMTUI, "send", "ada", "Hello", cwd=here),
            partial(run, FAMTUI, "hook", cwd=here, feed=_PROMPT),
        )
        against(f"`famtui send`, whole process, {name}", send, nothing, "`python -c pass`", 7)
        against(f"The prompt hook, whole process, {name}", hook, nothing, "`python -c pass`", 12)


def priming(small: Fam, larges: dict[str, Fam]) -> None:
    beside = small.root.parent.with_name
    others = larges | {
        "900 open sessions": stores.plain(beside("sessions"), sessions=900),
        "3,000 closed contract files": (with_files := stores.plain(beside("files"), contract_files=3000)),
    }
    assert len(book.closed(with_files)) == 3000
    fams = (stores.plain(beside("empty")), *others.values())
    for fam in fams:
        _learn(fam)
    for figure, (command, feed) in _COMMANDS.items():
        for measure, rounds, unit in ((run, 21, "ms"), (memory_of, 3, "MB")):
            each = (partial(measure, FAMTUI, command, cwd=worktree(fam, "ada"), feed=feed) for fam in fams)
            empty, *values = medians(rounds, *each)
            for name, value in zip(others, values, strict=True):
                against(f"{figure}, {name}", value, empty, "empty fam", 1.5, unit)


def _work(fam: Fam, *actors: str) -> None:
    """Each acks a message, and a task is done."""
    for agent in (stand_in_agent(fam, actor) for actor in actors):
        mail.send(stand_in_agent(fam, "fay"), agent.name, {"text": "One more"})
        taken = mail.receive(agent)
        assert taken
        mail.ack(agent, taken.id)
    task = tasks.post(agent, {"title": "One more"})
    tasks.claim(agent, task.id)
    tasks.complete(agent, task.id)


def _status(fam: Fam, *active: str) -> float:
    _work(fam, *active)
    return run(FAMTUI, "--root", str(fam.root), "status", cwd=fam.root)


def _without_summaries(fam: Fam) -> float:
    shutil.rmtree(cache.summaries(fam), ignore_errors=True)
    return _status(fam, "eli")


def status(small: Fam, larges: dict[str, Fam]) -> None:
    fams = (small, *larges.values())
    whole = medians(21, *(partial(_status, fam, "eli") for fam in fams))
    git = medians(21, *(partial(timed, partial(changes.survey, fam)) for fam in fams))
    for (name, fam), total, asked in zip(larges.items(), whole[1:], git[1:], strict=True):
        figure, baseline = (
            f"`famtui status`, less git's {asked:.0f} ms, {name}",
            f"small, less git's {git[0]:.0f} ms",
        )
        against(figure, total - asked, whole[0] - git[0], baseline, 2)
        busy, cold = medians(5, partial(_status, fam, *stores.AGENTS), partial(_without_summaries, fam))
        noted("The same, when every mailbox has changed", busy - asked)
        noted("The same, with no summaries", cold - asked)


def searching(small: Fam, larges: dict[str, Fam]) -> None:
    dice, words = random.Random(1), stores.WORDS.split()
    for name, fam in larges.items():
        search, most = Search(fam), 150 if name == "10× history" else 15
        within(f"Building the search index, {name}", timed(search.update) / 1000, most, "s")
        queries = [
            f.format(a=dice.choice(words), b=dice.choice(words), n=dice.randrange(5000))
            for f in _QUERIES * 10
        ]
        within(f"Search, p95, {name}", p95([timed(partial(search.find, q)) for q in queries]), 50)
