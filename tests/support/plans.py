"""A plan with a diamond, a conflict and a pair that break together, and fams to run it in."""

import json
import shlex
import sys
from pathlib import Path

from famstore.oversight.actions.stopping import started
from famstore.runs.record import Book
from support.in_process import document
from support.project import Project
from support.review import commit
from support.stories import put
from support.terminal import at_terminal

PLAN = """\
# The night
1. base
2. left (after 1)
3. right (after 1)
4. join (after 2, 3)
5. red
6. blue
7. rename
8. call
9. extra
10. last (after 4, 5, 6, 7, 8)
"""
CHECK = (
    'for name in $(cat calls*); do grep -qx "$name" defs || { echo "$name is not defined"; exit 1; }; done\n'
)
START = {"check.sh": CHECK, "defs": "old\n", "calls": "old\n", "colour": "none\n"}
JOBS = {
    "files": {
        "red": {"colour": "red\n"},
        "blue": {"colour": "blue\n"},
        "rename": {"defs": "new\n", "calls": "new\n"},
        "call": {"calls2": "old\n"},
    },
    "mends": {
        "red": {"colour": "purple\n"},
        "blue": {"colour": "purple\n"},
        "rename": {"calls2": "new\n"},
        "call": {"calls2": "new\n"},
    },
}


def crewed(repo, agents="ada,bo,cy", jobs=JOBS, command="sh check.sh"):
    """A project whose agents are scripts."""
    commit(repo, START)
    project, script = Project(repo, agents), put(Path.home() / "jobs.json", json.dumps(jobs))
    run = json.dumps(shlex.join([sys.executable, str(Path(__file__).with_name("crew.py")), str(script)]))
    tables = "".join(f"[agents.{name}]\nexec = {run}\n" for name in agents.split(","))
    put(
        project.fam.own / "settings.toml",
        f"[loop]\nmax_wakes = 500\n[profiles.default]\ncommands = ['{command}']\n{tables}",
    )
    return project


def operate(project, *args):
    code, said = at_terminal(*args, cwd=project.repo)
    assert code == 0, said
    return said


def load(project, text):
    operate(project, "plan", "load", "--yes", put(Path.home() / "PLAN.md", text))


def rows(project):
    return [(row["kind"], row["why"]) for row in document("status", cwd=project.repo)["findings"]]


def is_quiet(project):
    return all(run.state != "running" for run in Book(project.fam).every())


def stop(project):
    operate(project, "stop", "--now")
    assert not started(project.fam)
