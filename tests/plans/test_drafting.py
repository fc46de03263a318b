"""A goal becomes a plan to edit. Nothing is posted, and no file is lost."""

import json
from pathlib import Path

import pytest

from support.drafts import PLAN, drafter, saying
from support.fams import git
from support.project import Project
from support.stories import put
from support.terminal import EXECUTABLE, Terminal, at_terminal, famtui


@pytest.fixture
def project(repo):
    return Project(repo)


def draft(project, *args):
    return at_terminal("plan", "draft", *args, cwd=project.repo)


@pytest.mark.parametrize(
    "answer", [PLAN, f"Here it is:\n\n```markdown\n{PLAN}```\n\nGood luck!\n", f"I read:\n- a.py\n\n{PLAN}"]
)
def test_a_goal_becomes_a_plan_that_loads(project, repo, answer):
    drafter(project, f"cat > {Path.home()}/asked; echo - a warning >&2; {saying(answer)}")
    code, said = draft(project, "Page the\nlong lists")
    assert (code, "ada drafted 2 tasks in PLAN.md" in said, (repo / "PLAN.md").read_text()) == (
        0,
        True,
        PLAN,
    ), said
    assert "> Page the\n> long lists" in json.loads((Path.home() / "asked").read_text())["payload"]["text"]
    assert (project.ids("tasks/open"), project.ids("ada/new"), project.ids("ada/cur")) == ([], [], [])
    assert "Posted 2 tasks" in at_terminal("plan", "load", "PLAN.md", "--yes", cwd=repo)[1]


def test_with_the_sandbox_off_it_still_works_on_a_copy_and_cannot_change_the_fam(project, repo):
    script = f"echo x > made; {EXECUTABLE} task post Sneak 2> {Path.home()}/refused; {saying(PLAN)}"
    drafter(project, f"test -e .git && {script}")
    assert draft(project, "Page it")[0] == 0
    assert ("only drafts a plan" in (Path.home() / "refused").read_text(), project.ids("tasks/open")) == (
        True,
        [],
    )
    assert (git(repo, "status", "-s"), git(project.worktrees["ada"], "status", "-s")) == ("?? PLAN.md", "")


def test_a_draft_that_does_not_load_is_sent_back_with_why(project, repo):
    broken = saying(PLAN.replace("after 1", "after 7"))
    drafter(project, f"if grep -q 'it waits for 7, and no item'; then\n{saying(PLAN)}\nelse\n{broken}\nfi")
    code, said = draft(project, "Page it")
    assert (code, "2 runs" in said, (repo / "PLAN.md").read_text()) == (0, True, PLAN), said


def test_questions_are_no_plan_and_a_worse_answer_does_not_replace_a_better(project, repo):
    nearly = PLAN.replace("after 1", "after 7")
    drafter(project, f"if grep -q 'does not load'; then\necho '1. Which list?'\nelse\n{saying(nearly)}\nfi")
    code, said = draft(project, "Page it")
    assert (code, "it waits for 7" in said, (repo / "PLAN.md").read_text()) == (1, True, nearly), said


def test_one_that_never_loads_is_kept_and_replaces_nothing(project, repo):
    drafter(project, "echo I have no idea.")
    put(repo / "PLAN.md", "mine")
    with Terminal("plan", "draft", "Page it", cwd=repo) as terminal:
        terminal.wait_for("Replace PLAN.md? [y/N]")
        terminal.press("y\n")
        assert (terminal.finish(), "3 runs" in terminal.text, "PLAN-2.md" in terminal.text) == (1, True, True)
    assert [(repo / name).read_text() for name in ("PLAN.md", "PLAN-2.md")] == ["mine", "I have no idea.\n"]


@pytest.mark.parametrize(
    ("answer", "meanwhile", "left"),
    [("", "true", ["mine"]), ("y", "true", [PLAN]), ("y", "echo edited > {}", [PLAN, "edited\n"])],
)
def test_a_file_is_replaced_only_as_it_was_when_the_operator_agreed(project, repo, answer, meanwhile, left):
    drafter(project, f"{meanwhile.format(put(repo / 'PLAN.md', 'mine'))}; {saying(PLAN)}")
    with Terminal("plan", "draft", "Page it", cwd=repo) as terminal:
        terminal.wait_for("Replace PLAN.md? [y/N]")
        terminal.press(f"{answer}\n")
        terminal.finish()
    assert [path.read_text() for path in sorted(repo.glob("PLAN*"))] == left


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["notes/idea.md"], "There is no file notes/idea.md"),
        ([" "], "The goal is empty"),
        (["."], "is not a file"),
        (["Page it", "--out", "no/such/PLAN.md"], "can't be written"),
        (["Page it", "--agent", "adda"], "Did you mean ada?"),
        (["Page it", "--agent", "bo"], "No program is known for bo"),
        (["Say nothing"], "ada gave no answer"),
        (["Page it"], "ada drafted no plan (1 run, cost unknown): it exited with status 3: broken"),
    ],
)
def test_what_goes_wrong_is_said_and_leaves_no_file(project, repo, args, cause):
    drafter(project, "grep -q 'Say nothing' || { echo broken >&2; exit 3; }")
    code, said = draft(project, *args)
    assert (code, cause in said, git(repo, "status", "-s")) == (1, True, ""), said


def test_only_the_operator_drafts(project, repo):
    drafter(project, saying(PLAN))
    assert "for the human operator" in famtui("plan", "draft", "Page it", cwd=repo).stderr


def test_ctrl_c_ends_the_run_and_frees_the_agent(project, repo):
    drafter(project, f"touch {Path.home()}/began; sleep 600")
    with Terminal("plan", "draft", "Page it", cwd=repo) as terminal:
        terminal.wait_until((Path.home() / "began").exists)
        assert "is still going" in draft(project, "Page it", "--agent", "ada")[1]
        terminal.press("\x03")
        assert terminal.finish() != 0
    drafter(project, saying(PLAN))
    assert draft(project, "Page it", "--agent", "ada")[0] == 0
