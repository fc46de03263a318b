"""The README's commands do what it says, and the manual's links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.in_process import document
from support.loops import wait_until
from support.project import Project
from support.terminal import Terminal, at_terminal

TOP = Path(__file__).parent.parent
PAGES = [TOP / "README.md", TOP / "CHANGELOG.md", *sorted((TOP / "docs").rglob("*.md"))]
BLOCKS = re.findall(r"```sh\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
COMMANDS = [shlex.split(line, comments=True) for block in BLOCKS for line in block.splitlines()]


def test_a_new_user_can_follow_the_readme_from_init_to_the_console(repo, request, monkeypatch):
    """The programs here only print a version, so this is the night that must tell the truth."""
    monkeypatch.setenv("TZ", f"EVE{time.gmtime().tm_hour - 20:+}")  # after 20:00, so that 7am is hours away
    (repo / "PLAN.md").write_text("1. Add paging\n2. Document it (after 1)\n")
    request.addfinalizer(lambda: at_terminal("stop", "--now", cwd=repo))
    ends = []
    for command in (command for command in COMMANDS if command[0] == "famtui"):
        with Terminal(*command[1:], cwd=repo) as terminal:
            if command == ["famtui"]:
                wait_until(lambda: "failed" in [run["state"] for run in document("run", "list", cwd=repo)])
                at_terminal("stop", cwd=repo)
                terminal.wait_for("Loop failing")
                terminal.press("q")
            elif command[1] == "plan":
                terminal.wait_for("Post 2 tasks?")
                terminal.press("y\r")
            ends.append((terminal.finish(), terminal.text))
    (_, made), (_, checked), (_, posted), (_, night), _ = ends
    assert [code for code, _ in ends] == [0, 1, 0, 0, 0]
    assert ("Open the console: famtui" in made, "It could not be woken" in checked) == (True, True)
    assert ("Posted 2 tasks." in posted, "claude and codex" in night) == (True, True)


def test_the_manuals_scripted_agent_takes_a_plan_to_the_train(repo, request):
    page, project = (TOP / "docs/waking.md").read_text(), Project(repo)
    (Path.home() / "agent.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    table = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]
    (project.fam.own / "settings.toml").write_text(table + table.replace("ada", "bo"))
    (Path.home() / "PLAN.md").write_text("1. Add paging\n2. Document it (after 1)\n")
    request.addfinalizer(lambda: at_terminal("stop", "--now", cwd=repo))
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for command in (["plan", "load", Path.home() / "PLAN.md", "--yes"], ["start", "ada", "bo", "--train"]):
        assert at_terminal(*command, cwd=repo, env=path)[0] == 0
    wait_until(lambda: len(document("train", "show", cwd=repo)["proposals"]) == 2)


def test_the_readmes_make_targets_run_what_it_says():
    """Running them whole would install packages, and run these tests inside themselves."""
    planned = {
        command[1]: subprocess.check_output(
            ["make", "--dry-run", "--always-make", command[1]], cwd=TOP, text=True
        )
        for command in COMMANDS
        if command[0] == "make"
    }
    assert all("-m venv" in plan and "pip install" in plan for plan in planned.values())
    assert planned["demo"].rstrip().endswith("famtui demo") and "pytest" in planned["test"].splitlines()[-1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_in_the_manual_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings),
        ], anchor
