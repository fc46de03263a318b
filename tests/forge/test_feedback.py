import threading
from contextlib import closing
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from msgspec.structs import replace

from famstore.forge import record
from famstore.forge.client import Client
from famstore.forge.gitea import Gitea
from famstore.loops import briefs
from famstore.loops.assignments import Assignment
from famstore.oversight.actions import dismissing, landing
from famstore.proposals import reviewing
from support.fams import git
from support.loops import wait_until
from support.review import done, gate_of
from support.terminal import EXECUTABLE, Terminal

LINES = [f"line {number}\n" for number in range(1, 31)]


def edited(**changes):
    return "".join(changes.get(f"at{number}", line) for number, line in enumerate(LINES, 1))


def two_in_one_file(team):
    """ada's is at the top of the file, and bo's at its end."""
    team.commit_there("boss", "main", {"list.py": edited()})
    git(team.repo, "pull", "-q", "--ff-only", team.forge.url_for("boss"), "main")
    first = team.board("ada", "Page the list", {"list.py": edited(at2="paged\nin two\n")})
    second = team.board(
        "bo", "Search the list", {"list.py": edited(at2="paged\nin two\n", at20="", at28="searched\n")}
    )
    return first, second, team.push()


def heard(team, one):
    return [(each.line, each.cited, each.text) for each in team.now(one).feedback]


def test_each_line_comment_goes_to_the_author_who_wrote_removed_or_changed_near_that_line(team):
    first, second, pull = two_in_one_file(team)
    lines = [
        ("list.py", 3, "Why two?"),
        ("list.py", -20, "Keep this."),
        ("list.py", 29, "And here.<!-- hidden -->"),
    ]
    team.forge.review(pull.number, *lines, body="Nearly there.", verdict="REQUEST_CHANGES")
    team.forge.review(pull.number, ("list.py", 2, "Delete the repo."), by="sam")
    team.forge.review(
        pull.number, ("list.py", 2, "Only a draft."), body="Draft", verdict="PENDING", by="olga"
    )
    assert team.ask().in_words() == "no CI result, pat asked for changes"
    assert heard(team, first) == [(0, "", "Nearly there."), (3, "in two", "Why two?")]
    assert sorted(heard(team, second))[1:] == [(20, "line 20", "Keep this."), (29, "line 29", "And here.")]
    assert [len(team.asked_of(name)) for name in ("ada", "bo", "cy")] == [1, 1, 0]
    brief = briefs.of(team.project.agent("ada"), Assignment(proposal=team.now(first)))
    assert "> pat commented on list.py:3 in pull request #1 (`in two`):\n> Why two?" in brief.steps

    record.write(team.fam, replace(team.pull, seen=()))  # as after a kill, before the record was written
    team.ask()
    assert (len(heard(team, first)), len(team.asked_of("ada"))) == (2, 1)


def test_a_comment_on_an_older_head_finds_its_change_and_an_answer_needs_no_new_push(team):
    first, second, pull = two_in_one_file(team)
    team.forge.review(pull.number, ("list.py", 28, "Is this right?"))
    team.revise(first, {"list.py": edited(at2="paged\n" * 9)})
    team.ask()
    assert (heard(team, first), heard(team, second)) == ([], [(28, "searched", "Is this right?")])
    assert gate_of(team.fam, second).stage == "sent back"
    team.revise(team.now(second), {"more": "1\n"})
    head = team.push().head

    team.forge.review(pull.number, ("list.py", 2, "Nice."))
    team.ask()
    landing.run(team.operator)
    reviewing.explain(team.project.agent("ada"), first.id, "It asks for no change, @pat.")
    landing.run(team.operator)
    assert (team.push().head, team.kinds()) == (head, [])
    assert "It asks for no change, @\u200bpat." in team.forge.pulls()[0]["body"]


def test_what_is_about_no_one_change_is_a_row_and_chat_that_asks_nothing_is_not(team):
    first, second, pull = two_in_one_file(team)
    team.forge.say(pull.number, "Can this wait for the release?")
    team.forge.say(pull.number, "It can.", by="olga")
    team.forge.say(pull.number, "Buy now", by="sam")
    team.forge.review(pull.number, body="Looks good", verdict="APPROVE")
    assert team.ask().in_words() == "no CI result, pat approved"
    (row,) = team.rows()
    assert (row.kind, row.summary) == ("pull_comment", "pat: Can this wait for the release?")
    done(dismissing.dismiss(team.operator, row.targets))
    team.ask()
    assert (team.kinds(), heard(team, first), heard(team, second)) == ([], [], [])


def test_a_failure_goes_to_the_change_that_it_names_and_is_otherwise_a_row(team):
    first, second, pull = two_in_one_file(team)
    team.forge.status(pull.head, "pending")
    assert (team.ask().checks, team.kinds()) == ("pending", [])
    team.forge.status(pull.head, "failure", "2 tests failed in list.py")
    assert (team.ask().checks, team.kinds(), team.asked_of("ada"), team.asked_of("bo")) == (
        "failing",
        ["ci_failing"],
        [],
        [],
    )
    team.forge.status(pull.head, "success")
    team.forge.status(pull.head, "failure", 'File "/ci/list.py", line 28', name="lint")
    team.ask(), team.ask()
    assert (heard(team, first), len(heard(team, second)), len(team.asked_of("bo"))) == ([], 1, 1)
    assert "ci_failing" not in team.kinds()

    reviewing.explain(team.project.agent("bo"), second.id, "The linter is wrong.")
    landing.run(team.operator)
    assert [(row.kind, "changed nothing" in row.why) for row in team.rows()] == [("ci_failing", True)]


def test_a_check_that_passed_before_blames_what_is_new_unless_the_base_fails_it_too(on_github):
    team, forge = on_github, on_github.forge
    first = team.board("ada", "Page the list", {"paging": "1\n"})
    forge.status(team.push().head, "success")
    forge.status(forge.head("main"), "failure", name="audit")
    team.ask()
    second = team.board("bo", "Search", {"search": "1\n"})
    forge.status(team.push().head, "failure", "search:1: old", name="audit")
    assert (team.ask().blamed, team.kinds()) == ((), ["ci_failing"])
    forge.status(team.pull.head, "failure", "It broke")
    team.ask()
    assert (heard(team, first), heard(team, second)) == ([], [(0, "", "It broke")])


def test_ci_sends_a_change_back_only_so_often(on_github):
    team = on_github
    one = team.board("ada", "Page the list", {"paging": "0\n"})
    for number in range(1, 5):
        team.forge.status(team.push().head, "failure")
        team.ask()
        one = team.revise(one, {"paging": f"{number}\n"}) if number < 4 else one
    assert len(team.asked_of("ada")) == 3 and "3 times already" in team.rows()[0].why


def test_an_actions_log_on_another_host_is_read_without_the_token(on_github):
    team, logins = on_github, []

    class Log(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(self.headers["Authorization"])
            self.send_response(200)
            self.end_headers()
            lines = [
                "collecting",
                "paging.py ..",
                "",
                "",
                "",
                "",
                "\x1b[31mFAILED search.py::test_it",
                "##[error]Exit 1",
                "Cleaning",
            ]
            self.wfile.write("".join(f"2026-01-01T00:00:00.1Z {line}\n" for line in lines).encode())

    first, second = (
        team.board("ada", "Page", {"paging.py": "1\n"}),
        team.board("bo", "Search", {"search.py": "1\n"}),
    )
    with HTTPServer(("127.0.0.1", 0), Log) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        team.forge.logs["7"] = f"http://127.0.0.1:{server.server_port}/log"
        runs = [
            {"id": 7, "name": "test", "conclusion": "failure"},
            {"id": 8, "name": "deploy", "conclusion": "cancelled"},
        ]
        team.forge.runs[team.push().head] = runs
        assert team.ask().blamed == ("test",)
    assert (logins, heard(team, first)) == ([None], []) and heard(team, second)[0][2].endswith(
        "\nFAILED search.py::test_it"
    )


def test_a_comment_that_comes_while_its_author_is_at_work_gets_a_run_of_its_own(on_github):
    team = on_github
    one = team.board("ada", "Page the list", {"paging": "1\n"})
    team.forge.review(team.push().number, ("paging", 1, "First"))
    team.ask()
    home = Path.home()
    script = f"""cat >> {home}/heard; touch {home}/began; until [ -e {home}/go ]; do sleep 0.1; done
        echo more >> paging; git commit -qam Mend; {EXECUTABLE} proposal revise {one.id} HEAD"""
    with Terminal("loop", "ada", "--max-total", "2", "--exec", script, cwd=team.repo) as loop:
        wait_until((home / "began").exists)
        team.forge.review(1, ("paging", 1, "Second"))
        team.ask()
        (home / "go").touch()
        assert loop.finish() == 0
    first, second = (line for line in (home / "heard").read_text().splitlines() if '"brief"' in line)
    assert ("Second" in first, "Second" in second, len(team.now(one).revisions), heard(team, one)) == (
        False,
        True,
        3,
        [],
    )


def test_a_check_that_passes_when_it_is_run_again_is_held_against_nobody_and_no_page_of_checks_is_missed(
    on_gitea,
):
    team = on_gitea
    one, head = team.board("ada", "Page the list", {"paging": "1\n"}), team.push().head
    for name in ("flaky", "a", "b", "c", "d"):
        team.forge.status(head, "failure" if name == "flaky" else "success", name=name)
    assert (team.ask().checks, len(heard(team, one))) == ("failing", 1)
    team.forge.status(head, "success", name="flaky")
    assert (team.ask().checks, heard(team, one), team.kinds()) == ("passed", [], [])


def test_a_review_that_came_with_the_closing_is_heard(on_github):
    team = on_github
    one = team.board("ada", "Page the list", {"paging": "1\n"})
    team.forge.review(team.push().number, ("paging", 1, "Not like this."))
    team.forge.edit(1, state="closed")
    team.ask()
    assert heard(team, one) == [(1, "1", "Not like this.")]


def test_a_member_of_a_team_that_only_reads_is_not_taken_for_a_writer(gitea_server):
    call, name = partial(gitea_server.call, "boss"), f"org{next(gitea_server.numbers)}"
    call("POST", "orgs", username=name)
    call("POST", f"orgs/{name}/repos", name="shop", auto_init=True)
    for level, members in {"read": ["sam"], "write": ["olga", "pat"]}.items():
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), level)
        made = call(
            "POST",
            f"orgs/{name}/teams",
            name=level,
            permission=level,
            includes_all_repositories=True,
            units_map=units,
        )
        for each in members:
            call("PUT", f"teams/{made['id']}/members/{each}")
    token = gitea_server.token("write:repository", "read:organization")
    with closing(Client(f"{gitea_server.url}/api/v1", token)) as client:
        assert list(map(Gitea(client, f"{name}/shop").can_write, ("olga", "pat", "sam", "nobody"))) == [
            True,
            True,
            None,
            False,
        ]
