"""What an honest agent does works in the sandbox as it does outside."""

import json
import os
import shlex
import shutil
import socket
import sys
import threading
from pathlib import Path

import pytest

import famstore
from famstore import sessions, tasks
from famstore.checkouts import warming
from famstore.checks import runner
from famstore.evidence import proof
from famstore.fam import settings
from famstore.fam.handles import stand_in_operator
from famstore.loops import status
from famstore.oversight.actions import landing
from famstore.proposals import logs, reviewing
from famstore.sandbox import bubblewrap
from famstore.train import evaluation
from support.awkward import REPOS
from support.fams import git
from support.in_process import document
from support.loops import night
from support.project import Project
from support.review import commit, configure, done
from support.sandbox import CANARY, run, turn_on
from support.stories import put
from support.terminal import PATIENCE, Terminal, at_terminal

CHECK = "grep -q good src/app.txt && git status -s && { test ! -e .gitmodules || git -C lib/inner log -1; }"
API = """
import famstore
from famstore import mail, sessions, tasks

me = famstore.as_agent(fam := famstore.open_fam())
sent = mail.send(me, ["bo"], {"text": "Hello"}, type="ask")
assert (me.name, fam.roster, mail.peek(fam, "bo", mail.Match(type="ask")).id) == ("ada", ("ada", "bo"), sent.id)
assert mail.receive(me, timeout=0.01) is None
task = tasks.claim(me, tasks.post(me, {"text": "Work"}).id, ttl=30)
assert [one.id for one in tasks.leases(fam)] == [task.id]
tasks.complete(me, task.id, {"ok": True})
sessions.start(me, "auth")
sessions.append(me, "auth", "Over to you", handoff=sessions.Handoff("a", "b", "c"))
as_others = (lambda: famstore.as_agent(fam, actor="bo"), lambda: famstore.as_operator(fam))
for act in (lambda: tasks.find(fam, "ffffffff"), *as_others):
    try:
        act()
    except famstore.Refused as refusal:
        print(refusal.cause[:17])
"""
MCP = [
    {
        "id": 1,
        "method": "initialize",
        "params": {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "a", "version": "1"},
        },
    },
    {"method": "notifications/initialized"},
    {
        "id": 2,
        "method": "tools/call",
        "params": {"name": "proposal", "arguments": {"action": "submit", "ref": "side", "title": "By MCP"}},
    },
]


@pytest.mark.parametrize("name", REPOS)
def test_a_task_is_done_checked_and_landed_in_each_awkward_repo(repo, name):
    commit(repo, {"src/app.txt": "good\n"})
    repo = REPOS[name](repo) or repo
    project = Project(repo)
    configure(project.fam, CHECK)
    operator, tree = stand_in_operator(famstore.open_fam(cwd=repo)), project.worktrees["ada"]
    work = "echo one > src/one.txt && git add -A && git commit -qm 'feat: add one' && git status -s"
    tasks.post(operator, {"text": "Add one"})
    with night(
        project.agent("ada"), command=f"famtui task claim && {work} && famtui proposal submit"
    ) as turn:
        turn()
    (made,) = logs.every(project.fam) or [pytest.fail(status.outputs(project.fam, "ada", 1)[0][1])]
    assert (made.revision.paths, git(tree, "rev-parse", "agent/ada"), git(tree, "status", "-s")) == (
        ("src/one.txt",),
        made.commit,
        "",
    )
    reviewing.approve(project.agent("bo"), made.id, made.commit)
    assert "has 1 change, and its checks pass" in landing.run(operator).summary
    done(landing.land(operator))
    assert (repo / "src/one.txt").read_text() == "one\n"


def test_the_python_api(project):
    put(Path.home() / "agent.py", API)
    assert run(project, "", command=f"{sys.executable} ~/agent.py").splitlines() == [
        "There is no task ",
        "Identity conflict",
        "This is for the h",
    ]
    assert (sessions.read(project.fam, "auth")[0].handoff.task, len(project.ids("tasks/done"))) == ("a", 1)


def test_the_server_and_the_hook(project):
    calls = "".join(json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in MCP)
    talking = (
        f"(printf %s {shlex.quote(calls)}; until famtui proposal list | grep -q MCP; "
        "do sleep 0.1; done) | famtui serve"
    )
    starting = """echo '{"hook_event_name": "SessionStart"}' | famtui hook"""
    said = run(
        project,
        f"git switch -qc side; touch a; git add a; git commit -qm A; git switch -q -; {talking}; {starting}",
    )
    assert ([one.revision.paths for one in logs.every(project.fam)], "You are ada" in said) == (
        [("a",)],
        True,
    )
    assert git(project.repo, "branch", "--list", "side") == ""


def test_a_file_that_a_command_names_is_the_one_inside(project):
    outside = put(Path.home() / "private.md", f"1. {CANARY}\n")
    said = run(
        project,
        f"mkdir sub; cd sub; echo '1. One' > /tmp/a.md; echo '1. Two' > b.md; ln -s {outside} c.md; "
        f"for f in /tmp/a.md b.md c.md {outside}; do famtui plan load $f --yes; "
        f"done; famtui contract scan . {outside.parent}/.config; true",
    )
    assert (
        len(project.ids("tasks/open")),
        CANARY in said,
        said.count("no such file"),
        "There is no folder" in said,
    ) == (2, False, 2, True), said


def test_what_a_run_leaves_under_way_is_there_for_the_next_until_the_worktree_is_moved(project):
    tree = project.worktrees["ada"]
    run(
        project,
        "echo 1 > a; git add a; git commit -qm One; git branch side; "
        "echo 2 > a; git stash -q; echo 3 > b; git add b",
    )
    assert run(project, "git status -s; git stash list | wc -l; git rev-parse side").split() == [
        "A",
        "b",
        "1",
        git(tree, "rev-parse", "HEAD"),
    ]
    git(tree, "reset", "-q", "--hard", "main")
    assert run(project, "git status -sb; git log --format=%s").splitlines() == [
        "## agent/ada",
        "?? b",
        "Start",
    ]


def test_a_toolchain_in_home_is_there_and_what_else_is_lacking_is_named(project, repo, monkeypatch):
    home = Path.home()
    put(home / "tools/1.2/lib/words", "from the toolchain\n")
    put(home / "tools/1.2/bin/tool", '#!/bin/sh\ncat "${0%/*}/../lib/words"\n').chmod(0o755)
    put(home / "sdk/words", "from the SDK\n")
    monkeypatch.setenv("PATH", f"{home}/tools/1.2/bin:{home}:{os.environ['PATH']}")
    monkeypatch.setenv("SDK_MODE", "on")
    command = 'tool; cat ~/sdk/words; : "${SDK_MODE?}"'
    failed = runner.run_checks(
        project.agent("bo"), git(project.repo, "rev-parse", "main"), [command], None
    ).output
    assert (failed.splitlines()[0], failed.splitlines()[-1].partition("]: ")[2]) == (
        "from the toolchain",
        '`read = ["~/sdk/words"]` and `env = ["SDK_MODE"]`.',
    )
    configure(project.fam, more=f"[agents.ada]\nexec = '{command}'\n[agents.bo]\nexec = 'true'")
    problems = document("doctor", "--wake", cwd=repo, operator=True, code=1)["agents"][0]["problems"]
    assert problems[0].endswith(']: `env = ["SDK_MODE"]`.')  # a file that the command names is shown
    turn_on(read=["~/sdk"], env=["SDK_MODE"])
    assert (
        runner.run_checks(
            project.agent("bo"), git(project.repo, "rev-parse", "main"), [command], None
        ).verdict
        == "passed"
    )


def test_the_trunks_caches_are_lent_and_cannot_be_poisoned(project):
    setup = "test -e ~/cache || { echo fetched; echo sound > ~/cache; mkfifo ~/daemon; }"
    configure(project.fam, more=f"[worktrees]\nsetup = '{setup}'")
    for number in range(2):
        outcome = runner.run_checks(
            project.agent("bo"),
            git(project.repo, "rev-parse", "main"),
            [f"cat ~/cache; echo {number} > ~/cache"],
            None,
        )
        assert outcome.results[0].output == "sound\n"


@pytest.mark.parametrize("fault", ["missing", "refused", "leaky"])
def test_nothing_runs_unless_the_probe_holds(project, repo, tmp_path, monkeypatch, fault):
    scripts = {
        "refused": "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1",
        "leaky": 'until [ "$1" = --chdir ]; do shift; done; cd "$2"; python=$3; shift 7; exec "$@"',
    }
    (folder := tmp_path / "bin").mkdir()
    for name in ("git", "sh", "env"):
        (folder / name).symlink_to(shutil.which(name))
    if fault in scripts:
        put(folder / "bwrap", f"#!/bin/sh\n{scripts[fault]}\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    configure(project.fam, more="[agents.ada]\nexec = 'echo > ran'")
    words = {
        "missing": "Install bubblewrap",
        "refused": "No permissions",
        "leaky": "can read a file of yours",
    }[fault]
    code, said = at_terminal("loop", "ada", cwd=repo)
    assert (code, words in said) == (1, True), said
    assert words in document("doctor", cwd=repo, code=1)["sandbox"]["problem"]
    assert (
        words
        in runner.run_checks(
            project.agent("bo"), git(project.repo, "rev-parse", "main"), ["true"], None
        ).cause
    )
    if fault == "refused" and not bubblewrap.remedy(""):
        with Terminal("start", cwd=repo, size=(400, 30)) as terminal:
            terminal.wait_for("Turn the sandbox off for this fam?")
            terminal.press("y\r")
            assert (terminal.finish(), "could read your keys" in terminal.text) == (0, True)
        at_terminal("stop", "--now", cwd=repo)
        assert not settings.load(project.fam).sandbox.enabled


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('hosts = ["https://example.org/"]', "is not a host"),
        ('hosts = ["localhost:99999"]', "is not a host"),
        ('read = ["sdk"]', "is not a whole path"),
        ('read = "~/sdk"', "must be a list"),
        (f'env = ["KEY={CANARY}"]', "only a variable's name"),
        ("hosts = [8765]", "must be in quotes"),
        ('engine = "docker"', "The choices are srt"),
        ('enabled = "no"', "enabled is wrong"),
    ],
)
def test_a_wrong_setting_is_named_and_grants_nothing(fam, line, words):
    put(settings.path(fam), f"[sandbox]\n{line}\n")
    (problem,) = (chosen := settings.load(fam)).problems
    assert (words in problem, CANARY in problem, chosen.sandbox) == (True, False, settings.SandboxSettings())


def test_open_is_confined_and_has_a_terminal_of_its_own(repo, tmp_path, monkeypatch):
    secret, project = put(Path.home() / "secret", CANARY), Project(repo, "ada:claude")
    program = (
        f"#!/bin/sh\nstty size; cat {secret}; famtui whoami; "
        'read line < /dev/tty; git commit --allow-empty -qm "$line"'
    )
    put(tmp_path / "bin/claude", program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    with Terminal("open", "ada", cwd=repo, size=(200, 30)) as terminal:
        terminal.wait_for("this is ada's worktree")
        terminal.press("Typed\r")
        assert (terminal.finish(), "30 200" in terminal.text, CANARY in terminal.text) == (0, True, False)
    assert git(project.worktrees["ada"], "log", "-1", "--format=%s") == "Typed"


@pytest.mark.parametrize(
    ("command", "setting"),
    [
        ("cat ~/'My SDK/a b' >/dev/null", 'read = ["~/docs", "~/My SDK/a b"]'),
        ("echo > ~/docs/new", 'write = ["~/docs"]'),
        (
            "{python} -c 'import socket; socket.create_connection((\"localhost\", {port}))' || "
            "{{ echo port {port}; false; }}",
            'hosts = ["localhost:{port}"]',
        ),
    ],
)
def test_a_trunk_that_fails_only_inside_gives_a_setting_that_mends_it(project, repo, command, setting):
    put(Path.home() / "My SDK/a b", "")
    put(Path.home() / "docs/old", "")
    turn_on(read=["~/docs"])
    with socket.create_server(("127.0.0.1", 0)) as server:
        facts = {"python": sys.executable, "port": server.getsockname()[1]}
        configure(project.fam, command := command.format(**facts))
        fault = proof.of_trunk(operator := stand_in_operator(project.fam)).problem
        assert fault.endswith(f"[sandbox]: `{setting.format(**facts)}`."), fault
        assert document("doctor", "--wake", cwd=repo, operator=True, code=1)["sandbox"]["problem"] == fault
        configure(project.fam, command, more=f"[sandbox]\n{fault.split('`')[-2]}")
        assert proof.of_trunk(operator).can_pass


def test_a_script_that_lacks_its_own_module_is_told_which(project):
    put(Path.home() / "helper.py", "")
    put(Path.home() / "agent.py", "import helper")
    run(project, "", command=f"{sys.executable} ~/agent.py")
    assert '`read = ["~/helper.py"]`' in status.view(project.fam, "ada", False).status.remedy


def test_an_offer_that_is_tried_again_can_be_claimed_again(project):
    task = tasks.post(stand_in_operator(project.fam), {"text": "Work"})
    claiming = f"famtui task claim {task.id}"
    with night(project.agent("ada"), command=f"{claiming} && {claiming} && echo twice") as turn:
        turn()
    assert status.outputs(project.fam, "ada", 1)[0][1].endswith("twice\n")


def test_a_check_whose_program_is_a_link_on_the_path_finds_it(project, tmp_path, monkeypatch):
    put(tmp_path / "far/tool", "#!/bin/sh\n").chmod(0o755)
    (near := tmp_path / "near").mkdir()
    (near / "tool").symlink_to(tmp_path / "far/tool")
    monkeypatch.setenv("PATH", f"{near}:{os.environ['PATH']}")
    put(project.fam.own / "settings.toml", 'profiles.default.commands = ["tool --all"]')
    assert proof.of_trunk(stand_in_operator(project.fam)).can_pass


def test_a_check_that_waits_for_the_first_warming_does_not_hold_that_up(project, monkeypatch):
    """As when a night starts with both a task to hand out and a change to test."""
    fam, learn, is_waiting = project.fam, warming._learn, threading.Event()
    configure(fam, "true")
    commit(project.worktrees["ada"], {"a": "1"})
    one = reviewing.submit(project.agent("ada"), "agent/ada", "A")
    check = threading.Thread(target=evaluation.evaluate, args=(project.agent("bo"), one.id), daemon=True)

    def see_to(*terms, real=warming.see_to):
        if threading.current_thread() is check:
            is_waiting.set()
        real(*terms)

    monkeypatch.setattr(warming, "see_to", see_to)
    monkeypatch.setattr(
        warming, "_learn", lambda *terms: (check.start(), is_waiting.wait(), learn(*terms))[2]
    )
    (run := threading.Thread(target=warming.see_to, args=(fam, lambda pid: True), daemon=True)).start()
    for each in (run, check):
        each.join(PATIENCE)
        assert not each.is_alive()
    assert is_waiting.is_set()
