"""The agent that drafts a plan sees the operator's last commit, and can change nothing."""

from support.drafts import PLAN, drafter, saying
from support.fams import git
from support.review import commit
from support.stories import put
from support.terminal import at_terminal


def test_it_reads_the_operators_commit_and_the_goals_file_and_writes_nothing(project, repo, tmp_path):
    commit(repo, {"latest.txt": "the operator's\n"})
    put(project.worktrees["ada"] / "half-done.txt", "ada's")
    goal = put(tmp_path / "elsewhere/idea.pdf", b"%PDF\xff\x00 page it")
    must = [
        "grep -q operator latest.txt",
        'grep -q "$HOME/goal/idea.pdf" && grep -qa "page it" ~/goal/idea.pdf',
        "famtui status",
    ]
    must_not = ["touch made", "test -e half-done.txt", "famtui task post Sneak", "famtui send bo Hello"]
    steps = [*must, *(f"! {each}" for each in must_not)]
    drafter(
        project,
        "".join(f"{{ {each}; }} >/dev/null 2>&1 || exit {n}\n" for n, each in enumerate(steps, 1))
        + saying(PLAN),
    )
    code, said = at_terminal("plan", "draft", goal, cwd=repo)
    assert (code, git(repo, "status", "-s"), project.ids("tasks/open"), project.ids("bo/new")) == (
        0,
        "?? PLAN.md",
        [],
        [],
    ), said
    assert (repo / "PLAN.md").read_text() == PLAN
    assert git(project.worktrees["ada"], "status", "-s") == "?? half-done.txt"
