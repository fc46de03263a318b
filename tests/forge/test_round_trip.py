"""From issues to a merged pull request, with real loops and the real executable."""

from famstore.proposals import logs
from famstore.runs.record import Book
from support.fams import git
from support.in_process import document
from support.loops import wait_until
from support.plans import is_quiet, operate, rows, stop
from support.terminal import Terminal


def by_title(team):
    return {one.summary.split()[0]: one for one in logs.every(team.fam)}


def test_three_issues_become_one_pull_request_that_is_mended_and_squashed(on_gitea):
    team, forge, project = on_gitea, on_gitea.forge, on_gitea.project
    team.jobs(mends={"paging": {"paging.txt": "50\n"}, "search": {"search.txt": "mended\n"}})
    first = forge.issue("paging for the list", label="night")
    numbers = [
        first,
        forge.issue("links to pages", label="night", blocked_by=[first]),
        forge.issue("search box", label="night"),
    ]
    other, before = forge.issue("not tonight"), git(team.repo, "rev-parse", "main")
    assert "Posted 3 tasks" in operate(project, "plan", "issues", "--label", "night", "--yes")
    try:
        assert "as a pull request" in operate(project, "start", "--train", "--push")
        wait_until(lambda: team.pull.is_open, 120)
        pull, made = team.pull, by_title(team)
        assert "paging.txt" in team.file_there(pull.branch, "links.txt")

        forge.review(pull.number, ("paging.txt", 1, "Make it 50."))
        wait_until(lambda: team.pull.head != pull.head and is_quiet(project), 120)
        second = team.pull.head
        forge.status(second, "failure", "search.txt:1: the box is missing")
        wait_until(lambda: team.pull.head != second and is_quiet(project), 120)
        assert [team.file_there(pull.branch, f"{name}.txt") for name in ("paging", "search")] == [
            "50\n",
            "mended\n",
        ]
        heard = {name: [e.event for e in one.history if e.guest] for name, one in by_title(team).items()}
        assert heard == {"paging": ["commented"], "links": [], "search": ["failed"]}
        assert by_title(team)["links"].commit == made["links"].commit

        forge.status(team.pull.head, "success")
        wait_until(lambda: team.pull.checks == "passed")
        assert rows(project) == []
        forge.merge(pull.number)
        wait_until(lambda: team.pull.state == "merged")
    finally:
        stop(project)
    wait_until(lambda: not any(map(forge.is_open, numbers)))
    assert forge.is_open(other) and len(forge.pulls()) == 1
    said = document("status", cwd=team.repo)
    assert (said["sentence"], said["findings"]) == (
        f"3 of 3 landed. Pull request #{pull.number} was merged.",
        [],
    )
    assert git(team.repo, "rev-parse", "main") == before
    stored = b"".join(path.read_bytes() for path in team.fam.root.rglob("*") if path.is_file())
    assert forge.token.encode() not in stored and any(Book(team.fam).every())


def test_the_console_pushes_with_a_key_and_hears_of_the_merge(on_github):
    team = on_github
    team.board("ada", "Page the list", {"paging": "1\n"})
    with Terminal(cwd=team.repo, size=(80, 24)) as console:
        console.wait_for("p Push")
        assert team.forge.requests == []
        console.press("p")
        console.wait_for("Open a pull request with 1 change?")
        console.press("\r")
        console.wait_for("Pull request #1 is open: no CI result, no review yet.")
        team.forge.review(1, verdict="APPROVE")
        team.forge.status(team.pull.head, "success")
        console.wait_for("CI passes, pat approved.")
        team.forge.merge(1)
        console.wait_for("Nothing needs you")
    assert [one.state for one in logs.every(team.fam)] == ["merged"]


def test_a_night_keeps_back_a_change_to_ci_until_the_operator_approves_it(on_github):
    team, project = on_github, on_github.project
    workflow = team.board("ada", "Run CI on push", {".github/workflows/ci.yml": "on: push\n"})
    plain = team.board("bo", "Page the list", {"paging": "1\n"})
    try:
        operate(project, "start", "--train", "--push")
        wait_until(lambda: team.pull.is_open)
        assert (team.pull.changes, team.kinds()) == ({(plain.id, plain.commit)}, ["proposal_withheld"])
        assert ".github" not in git(team.forge.bare, "log", "--all", "--name-only")
        team.command("proposal", "approve", workflow.id)
        wait_until(lambda: len(team.pull.changes) == 2)
    finally:
        stop(project)
    assert team.kinds() == []


def test_a_night_that_ends_pushes_what_it_has_and_one_with_no_token_does_not_start(on_github):
    team = on_github
    team.forge.issue("paging for the list")
    team.command("plan", "issues", "#1", "--yes")
    with Terminal("start", "--train", "--push", cwd=team.repo, env={"GH_TOKEN": ""}) as refused:
        refused.wait_for("has no token")
    said = operate(team.project, "loop", "--all", "--train", "--push", "--max-total", "2")
    assert "Pushed 1 change to pull request #2" in said and "Closes #1" in team.forge.pulls()[0]["body"]
