"""Tokens, addresses, outages, limits and kills."""

import threading
import time
from contextlib import closing

import pytest

from famstore.errors import Refused
from famstore.forge.remote import Remote
from famstore.oversight.actions import releasing
from famstore.oversight.courier import Courier, consent
from support.crashes import NEVER_STOPPED, stopped_at
from support.fams import git
from support.review import commit, configure, done
from support.stories import put


@pytest.fixture
def pushed(on_github):
    on_github.board("ada", "Page the list", {"paging": "1\n"})
    on_github.push()
    on_github.forge.requests.clear()
    return on_github


@pytest.mark.parametrize(
    ("url", "table", "address", "host"),
    [
        ("git@github.com:acme/shop.git", "", "https://github.com/acme/shop", "api.github.com"),
        (
            "https://me:secret@github.com/acme/shop.js/",
            "",
            "https://github.com/acme/shop.js",
            "api.github.com",
        ),
        (
            "ssh://git@ssh.github.com:443/acme/.github",
            "",
            "https://github.com/acme/.github",
            "api.github.com",
        ),
        (
            "ssh://git@git.invalid:2222/acme/shop.git",
            'kind = "forgejo"',
            "https://git.invalid/acme/shop",
            "git.invalid",
        ),
        (
            "https://git.invalid:8443/forge/acme/shop.git",
            'kind = "gitea"',
            "https://git.invalid:8443/forge/acme/shop",
            "git.invalid:8443",
        ),
        (
            "work:acme/shop",
            'kind = "github"\nurl = "https://git.invalid/"',
            "https://git.invalid/acme/shop",
            "git.invalid",
        ),
    ],
)
def test_the_remote_says_where_the_forge_is(fam, repo, monkeypatch, url, table, address, host):
    """Nothing here is contacted: the kind is known, and no request is made."""
    git(repo, "remote", "add", "origin", url)
    configure(fam, more=f'[forge]\ntoken_command = "echo made-up"\n{table}')
    with closing(Remote(fam)) as remote:
        assert (remote.address, remote.forge.client.host) == (address, host)


@pytest.mark.parametrize(
    ("url", "table", "cause"),
    [
        ("", "", "has no remote origin"),
        ("/srv/git/shop.git", "", "not a repo on a forge"),
        ("http://git.invalid/acme/shop", "", "plain HTTP"),
        ("git@git.invalid:acme/shop", 'kind = "gitea"', "Set GITEA_TOKEN"),
        ("git@github.com:acme/shop", 'kind = "gitlab"', "forge.kind is wrong"),
        (
            "git@github.com:acme/shop",
            'token_command = "echo Log in first >&2; false"',
            "failed: Log in first",
        ),
        ("git@github.com:acme/shop", 'token_command = "echo two words"', "does not give a token"),
        (
            "git@github.com:acme/shop",
            '[sandbox]\nenv = ["GH_TOKEN"]',
            "gives the forge's token to the agents",
        ),
    ],
)
def test_a_forge_that_cannot_be_used_is_refused_before_any_request(fam, repo, monkeypatch, url, table, cause):
    monkeypatch.setenv("GH_TOKEN", "made-up")
    if url:
        git(repo, "remote", "add", "origin", url)
    configure(fam, more=f"[forge]\n{table}")
    with pytest.raises(Refused, match=cause):
        Remote(fam)


def test_nothing_is_asked_before_a_push_and_no_agent_or_check_gets_the_token(on_github, tmp_path):
    team, seen = on_github, tmp_path / "seen"
    configure(team.fam, f"env >> {seen}", more=team.forge.settings)
    team.board("ada", "Page the list", {"paging": "1\n"})
    team.command("send", "bo", "Hello")
    run = team.project.run("bo", "loop", "--max-total", "1", "--exec", f"env >> {seen}")
    team.command("status"), team.command("train", "show"), Courier(team.operator, threading.Event()).turn()
    assert (run.returncode, seen.read_text().count("HOME=") >= 2, team.forge.requests) == (0, True, [])
    assert team.forge.token not in seen.read_text()


def test_a_remote_that_has_changed_gets_no_token(pushed):
    git(pushed.repo, "remote", "set-url", "origin", f"{pushed.forge.web}/other/shop.git")
    assert "is now" in pushed.ask().trouble.problem and pushed.forge.requests == []


def test_a_redirect_to_another_address_is_not_followed(pushed):
    elsewhere = pushed.forge.web.replace("127.0.0.1", "localhost")
    pushed.forge.instead = lambda method, path: (301, {"Location": f"{elsewhere}/x"}, {})
    assert "sends famtui on to" in pushed.ask().trouble.problem and len(pushed.forge.requests) == 1


def test_asking_again_is_conditional(pushed):
    for number in range(4):
        pushed.forge.say(1, f"Note {number}", by="olga")
    (courier := Courier(pushed.operator, threading.Event())).ask()
    first = len(pushed.forge.requests)
    courier.ask()
    assert [code for *_, code in pushed.forge.requests[first:]] == [304] * first and len(
        pushed.pull.seen
    ) == 4


@pytest.mark.parametrize(
    ("reply", "tries", "words"),
    [
        ((502, {}, "Bad gateway"), 2, "(502)"),
        ((200, {}, ["not", "a pull request"]), 2, "did not answer as a forge does"),
        ((401, {}, {"message": "Bad credentials"}), 1, "make a new one"),
        (
            (403, {"X-Accepted-GitHub-Permissions": "pull_requests=read"}, {"message": "No"}),
            1,
            "pull_requests=read",
        ),
    ],
)
def test_an_outage_or_a_bad_token_is_a_row_that_loses_no_comment(pushed, reply, tries, words):
    pushed.forge.review(1, ("paging", 1, "Make it 50."))
    pushed.forge.instead = lambda method, path: reply
    for _ in range(tries):
        assert pushed.kinds() == []
        pushed.ask()
    (row,) = pushed.rows()
    assert row.kind == "forge_failing" and words in row.why
    pushed.forge.instead = lambda method, path: None
    done(releasing.release(pushed.operator, row.targets))
    assert "forge_failing" not in pushed.kinds() and len(pushed.asked_of("ada")) == 1


@pytest.mark.parametrize(
    "reply",
    [
        (429, {"Retry-After": "900"}, {}),
        (
            403,
            {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": int(time.time()) + 3000},
            {"message": "No"},
        ),
    ],
    ids=["retry-after", "reset"],
)
def test_no_poller_asks_until_a_rate_limit_has_ended(pushed, reply):
    pushed.forge.instead = lambda method, path: reply
    pushed.ask()
    Courier(pushed.operator, threading.Event()).turn()
    assert len(pushed.forge.requests) == 1 and "rate limit" in pushed.rows()[0].why


def test_only_one_poller_asks(pushed):
    first, second = (Courier(pushed.operator, threading.Event()) for _ in range(2))
    first.turn()
    asked = len(pushed.forge.requests)
    second.turn()
    assert len(pushed.forge.requests) == asked > 0


def test_a_token_with_too_few_scopes_is_told_which_it_lacks(on_gitea, monkeypatch):
    on_gitea.forge.issue("Paging")
    monkeypatch.setenv("GITEA_TOKEN", on_gitea.forge.server.token("read:repository"))
    assert "read:issue" in on_gitea.command("plan", "issues", "1", code=1)["error"]
    on_gitea.board("ada", "Page the list", {"paging": "1\n"})
    assert "write:repository" in on_gitea.command("train", "push", "--yes", code=1)["error"]
    with pytest.raises(Refused, match="write:repository"):
        consent(on_gitea.operator)


def finishing(team):
    """A night's courier, which is left only its last push."""
    (is_over := threading.Event()).set()
    (courier := Courier(team.operator, is_over, consent(team.operator)[0], lambda: True)).start()
    return courier


def test_a_nights_refused_push_is_a_row_and_the_next_push_clears_it(on_github):
    team = on_github
    team.board("ada", "Page the list", {"paging": "1\n"})
    put(hook := team.forge.bare / "hooks/pre-receive", "#!/bin/sh\necho Signed commits only; exit 1\n")
    hook.chmod(0o755)
    finishing(team).finish()
    assert team.kinds() == ["push_refused", "ready_to_land"] and "Signed commits only" in team.rows()[0].why
    hook.unlink()
    assert (team.push().number, team.kinds()) == (1, [])


def test_a_night_does_not_publish_what_the_operator_committed_after_it_began(on_github):
    team = on_github
    team.board("ada", "Page the list", {"paging": "1\n"})
    courier = finishing(team)
    commit(team.repo, {"private": "Not yet\n"})
    courier.finish()
    assert "1 commit that you have made since" in team.rows()[0].why and team.forge.pulls() == []


def test_a_pull_request_whose_reply_was_lost_is_found_and_not_opened_again(on_github):
    team = on_github
    team.board("ada", "Page the list", {"paging": "1\n"})
    team.forge.instead = lambda method, path: (0,) if (method, path[-6:]) == ("POST", "/pulls") else None
    with pytest.raises(Refused, match="can't be reached"):
        team.push()
    assert (team.ask().number, team.push().number) == (1, 1)
    assert [method for method, *_ in team.forge.requests].count("POST") == 1


def test_a_push_that_is_stopped_at_any_write_ends_as_one_pull_request(on_gitea):
    team = on_gitea
    team.board("ada", "Page the list", {"paging": "1\n"})
    for step in range(1, 200, 3):
        if stopped_at(step, "full", team.push) == NEVER_STOPPED:
            break
    branches = git(team.repo, "ls-remote", "--heads", "origin").count("fam/train")
    assert (step > 4, team.push().number, len(team.forge.pulls()), branches) == (True, 1, 1, 1)
