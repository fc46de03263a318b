"""The sandbox's proxy, aimed only at servers that these tests start in their own network namespace."""

import base64
import shlex
import sys
from pathlib import Path

import pytest

from famstore.checkouts import train
from famstore.checks import runner
from famstore.fam import settings
from famstore.fam.handles import stand_in_operator
from famstore.oversight.actions import landing, permitting
from famstore.permissions import requests
from famstore.proposals import logs, reviewing
from support.fams import git
from support.loops import offered
from support.network import PUBLIC, add_public_address, certificate, company_proxy, files_at
from support.night import findings
from support.project import Project
from support.review import aboard, commit, configure
from support.sandbox import CANARY, Canaries, run, turn_on
from support.stories import put

pytestmark = pytest.mark.usefixtures("confined")


@pytest.fixture
def project(repo):
    add_public_address()
    return Project(repo)


@pytest.fixture
def served(tmp_path):
    return put(tmp_path / "served/file", "served\n").parent


def fetching(url, proxied=True):
    """A command that prints what it gets, or why not. Unless `proxied`, it goes by the environment's exceptions."""
    code = f"import urllib.request as u; print(u.urlopen({url!r}, timeout=20).read().decode().strip())"
    return f"{'NO_PROXY= no_proxy= ' * proxied}{sys.executable} -c {shlex.quote(code)}"


def checked(project, command):
    return runner.run_checks(
        project.agent("bo"), git(project.repo, "rev-parse", "main"), [command], None, again=True
    )


def test_a_host_is_a_request_that_is_answered_once_or_always(project, served):
    operator = stand_in_operator(project.fam)
    with files_at(served, PUBLIC) as server:
        trying = f"{fetching(f'http://{server.host}/file')} 2>&1 | tail -1"
        for always in (False, True):
            assert "403: Not allowed by famtui" in run(project, trying)
            (row,) = findings(project)
            assert (row["kind"], row["summary"], server.asked) == (
                "needs_permission",
                server.host,
                ["/file"] * always,
            )
            permitting.allow(operator, list(requests.every(project.fam, requests.OPEN)), always=always)
            assert run(project, trying) == "served\n"
        assert (run(project, trying), settings.load(project.fam).sandbox.hosts) == (
            "served\n",
            (server.host,),
        )


def test_a_port_of_this_machine_is_shut_until_it_is_named(project, served):
    with files_at(served) as server:
        port = server.server_port
        turn_on(hosts=["*"])
        for host in ("127.0.0.1", "localhost", "0.0.0.0", "2130706433", "[::ffff:127.0.0.1]"):
            for proxied in (True, False):
                assert checked(project, fetching(f"http://{host}:{port}/file", proxied)).verdict == "failed"
        assert server.asked == []
        turn_on(hosts=[f"localhost:{port}"])
        assert (
            checked(project, fetching(f"http://localhost:{port}/file", False)).results[0].output == "served\n"
        )
        assert settings.load(project.fam).slots == 1


def test_what_the_trunk_reaches_is_learned_and_fetched_once_and_what_a_change_adds_is_named(
    project, repo, served
):
    with files_at(served, PUBLIC) as known, files_at(served, PUBLIC) as other:
        commit(
            repo,
            {
                "set-up.sh": f"test -e ~/cache || {fetching(f'http://{known.host}/file')} > ~/cache\n",
                "check.sh": "",
            },
        )
        configure(project.fam, "sh -e check.sh", more="[worktrees]\nsetup = 'sh set-up.sh'")
        assert [checked(project, "cat ~/cache").results[0].output for _ in range(2)] == ["served\n"] * 2
        assert (known.asked[:], run(project, fetching(f"http://{known.host}/file"))) == (
            ["/file"],
            "served\n",
        )

        git(tree := project.worktrees["ada"], "reset", "-q", "--hard", "main")
        made = reviewing.submit(
            project.agent("ada"), commit(tree, {"check.sh": fetching(f"http://{other.host}/file")}), "New"
        )
        reviewing.approve(project.agent("bo"), made.id, made.commit)
        said = landing.run(operator := stand_in_operator(project.fam)).summary
        assert (f'"{other.host}"]`' in said, other.asked, offered(project.fam, "ada")) == (
            True,
            [],
            [],
        )
        turn_on(hosts=[other.host])
        landing.run(operator)
        assert aboard(project.fam) == [made.id]


def test_a_companys_proxy_and_its_certificates(project, monkeypatch):
    authority, own = certificate("packages.example")
    with company_proxy(lambda host, *_: (200, host), own) as proxy:
        for name in ("HTTPS_PROXY", "HTTP_PROXY"):
            monkeypatch.setenv(name, f"http://me:{CANARY}@{proxy.host}")
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        put(
            Path.home() / ".npmrc",
            f"registry=https://packages.example/\n//packages.example/:_authToken={CANARY}\n",
        )
        both = "; ".join(fetching(f"{scheme}://packages.example/") for scheme in ("https", "http"))
        said = run(project, f"{both}; cat ~/.npmrc; env; {fetching('https://other.example/')}; true")
    assert (said.count('"packages.example"\n'), "registry=" in said, CANARY in said) == (2, True, False), said
    assert proxy.asked == [
        ("packages.example:443", f"Basic {base64.b64encode(f'me:{CANARY}'.encode()).decode()}")
    ]


def test_the_adapter_for_macos(project, served, monkeypatch):
    configure(project.fam, "git log -1 --format=%s; test ! -e ~/Documents")
    canaries = Canaries(project, "bo", monkeypatch)
    with files_at(served, PUBLIC) as known, files_at(served, PUBLIC) as other:
        turn_on(engine="srt", hosts=[known.host])
        tries = "; ".join(fetching(f"http://{each.host}/file") for each in (known, other))
        said = run(
            project,
            f"{canaries.script}; {tries}; echo 1 > a; git add a; git commit -m A; famtui proposal submit",
        )
    assert (canaries.survived(said), known.asked, other.asked, "Submitted change" in said) == (
        True,
        ["/file"],
        [],
        True,
    ), said
    (made,) = logs.every(project.fam)
    reviewing.approve(project.agent("bo"), made.id, made.commit)
    landing.run(stand_in_operator(project.fam))
    assert aboard(project.fam) == [made.id], train.read(project.fam).output
