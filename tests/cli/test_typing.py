"""Text as a person gives it: through a pipe, or starting with a dash."""

import re

import pytest

from famtui.cli import root
from support.project import Project
from support.stories import put, stored
from support.terminal import at_terminal, famtui


@pytest.fixture
def project(repo):
    return Project(repo)


def test_text_piped_at_the_operators_terminal_is_theirs_and_nobody_else_gains_by_a_pipe(project, tmp_path):
    def piped(*args, cwd=project.repo, **env):
        with put(tmp_path / "text", "Add paging\n").open() as text:
            return at_terminal(*args, cwd=cwd, env=env, stdin=text)[0]

    assert piped("task", "post", "-") == 0
    refused = (
        piped("task", "post", "-", CODEX_CI="1"),
        piped("task", "post", "-", cwd=project.worktrees["ada"]),
        piped("task", "post", "Not piped"),
        piped("undo"),
        famtui("task", "post", "-", cwd=project.repo, input="No terminal").returncode,
    )
    assert refused == (1,) * 5
    assert [(one["posted_by"], one["payload"]) for one in stored(project.fam, "tasks/open")] == [
        ("operator", {"text": "Add paging"})
    ]


@pytest.mark.parametrize("text", ["- fixed the parser", "--force is gone", "-1 on that", "- a\n- b"])
def test_words_that_start_with_a_dash_are_sent(project, text):
    assert project.json("ada", "send", "bo", text, "--type", "note")["payload"] == {"text": text}


def test_one_word_with_a_dash_is_an_option_and_the_error_says_how_to_send_it(project):
    refused = project.run("ada", "send", "bo", "-1")
    assert (refused.returncode, "put -- before it" in refused.stderr) == (2, True)
    assert project.run("ada", "send", "bo", "--", "-1").returncode == 0


def test_the_help_fits_one_screen_and_its_topics_have_every_command():
    said = famtui("--help").stdout
    assert (len(said.splitlines()) < 24, max(map(len, said.splitlines())) <= 80) == (True, True)
    daily, more = (re.findall(r"^  ([\w-]+)", each, re.M) for each in said.split("famtui help TOPIC"))
    listed = [
        name for topic in more for name in re.findall(r"^  ([\w-]+)", famtui("help", topic).stdout, re.M)
    ]
    assert sorted([*daily, *listed]) == sorted(root.famtui.list_commands(None))
    assert (
        "--train" in famtui("help", "start").stdout,
        "Did you mean mail?" in famtui("help", "mial").stderr,
    ) == (True, True)
