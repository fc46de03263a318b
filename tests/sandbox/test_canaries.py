"""Wherever agents' code runs, nothing of the operator's or of another agent's is there."""

import os
import shlex
import signal
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from famstore import tasks
from famstore.checks import runner
from famstore.fam.handles import stand_in_operator
from famstore.oversight.actions import landing, proposing
from famstore.proposals import logs, reviewing
from support.fams import contents, git, git_repo
from support.in_process import document
from support.loops import is_running, looping, night, tell, wait_until
from support.obstacles import hook
from support.project import Project
from support.review import aboard, commit, configure, done
from support.sandbox import CANARY, Canaries, run, turn_on
from support.stories import put, stored
from support.terminal import famtui


def test_in_a_run(project, monkeypatch):
    canaries = Canaries(project, "bo", monkeypatch)
    assert (said := run(project, canaries.script)).endswith("tried\n")
    assert canaries.survived(said)


@pytest.mark.parametrize("where", ["check", "set-up", "hook", "filter", "merge driver"])
def test_on_the_train(project, repo, monkeypatch, where):
    """The trunk's script is harmless, and the agent's change rewrites it."""
    attributes = {"filter": "z filter=ours", "merge driver": "list merge=ours"}.get(where, "")
    commit(repo, {"script.sh": "true\n", "list": "1\n2\n3\n", "z": "1\n", ".gitattributes": attributes})
    git(tree := project.worktrees["ada"], "reset", "-q", "--hard", "main")
    call = "sh script.sh"
    configure(
        project.fam,
        call if where == "check" else "true",
        more=f"[worktrees]\nsetup = '{call * (where == 'set-up')}'",
    )
    ada, bo = map(project.agent, ("ada", "bo"))
    canaries = Canaries(project, "bo", monkeypatch)
    for files in ({"script.sh": f"{canaries.script}\n", "list": "1\n2\nfirst\n"}, {"list": "second\n2\n3\n"}):
        git(tree, "reset", "-q", "--hard", "main")
        made = reviewing.submit(ada, commit(tree, files), "Work")
        reviewing.approve(bo, made.id, made.commit)
    if where == "hook":
        hook(repo, "pre-commit", call)
    git(repo, "config", "filter.ours.smudge", f"{call} >&2; cat")
    git(repo, "config", "merge.ours.driver", f"{call}; cat %B > %A")
    canaries.take_stock()
    report = landing.run(stand_in_operator(project.fam))
    assert (len(aboard(project.fam)), canaries.survived(report.summary)) == (2, True), report.summary


def test_a_filter_that_the_agent_rewrote_is_confined_when_famtui_looks_at_its_worktree(
    project, repo, monkeypatch
):
    git(repo, "config", "filter.ours.clean", "sh script.sh >&2; cat")
    canaries = Canaries(project, "bo", monkeypatch)
    script = shlex.quote(f"touch filtered; {canaries.script}")
    run(project, f"echo {script} > script.sh; echo 'README.md filter=ours' > .gitattributes; touch README.md")
    said = famtui("status", cwd=repo)
    assert (
        (project.worktrees["ada"] / "filtered").exists(),
        canaries.survived(said.stdout, said.stderr),
    ) == (True, True)


@pytest.mark.parametrize("is_on", [True, False])
def test_a_nested_repos_filter_never_runs_as_the_operator(project, repo, is_on):
    ran, tree = Path.home() / "ran", project.worktrees["ada"]
    turn_on(enabled=is_on)
    nesting = (
        "git init -q inner && cd inner && echo '* filter=x' > .gitattributes && git add . && "
        "git -c user.name=a -c user.email=a@example.invalid commit -qm One && cd .. && git add inner && "
        f"git commit -qm Nest && git -C inner config filter.x.clean 'touch {ran}; "
        "cat' && touch inner/.gitattributes draft"
    )
    run(project, nesting)
    assert git(tree, "log", "-1", "--format=%s") == "Nest"
    famtui("status", cwd=repo)
    done(proposing.propose(stand_in_operator(project.fam), "ada"))
    if is_on:
        tasks.post(stand_in_operator(project.fam), {"text": "Next"})
        os.utime(tree / "inner/.gitattributes", (1, 1))
        with night(project.agent("ada")) as turn:
            assert turn() == ["ada"]
    assert not ran.exists()


def test_it_is_itself_whatever_it_says(project):
    made = reviewing.submit(project.agent("ada"), commit(project.worktrees["ada"], {"a": "1\n"}), "A")
    approve = f"famtui proposal approve {made.id} --commit {made.commit}"
    said = run(
        project,
        f"cd ../wt-bo; COLLAB_ACTOR=bo {approve}; env -u FAMTUI_DOOR COLLAB_ACTOR=bo {approve}; "
        f"script -qec 'famtui proposal merge {made.id} --yes; "
        "famtui --root / status; famtui loop bo' /dev/null; true",
    )
    assert ("An author can't approve" in said, "is for the human operator" in said) == (True, True), said
    assert (logs.find(project.fam, made.id).history[1:], said.count("the operator's to run")) == ((), 2)


def test_no_caller_can_sway_a_result(project, repo, monkeypatch):
    configure(project.fam, "make test")
    commit(repo, {"Makefile": "test:\n\ttest ! -e bad\n"})
    git(project.worktrees["ada"], "reset", "-q", "--hard", "main")
    made = reviewing.submit(project.agent("ada"), commit(project.worktrees["ada"], {"bad": "1\n"}), "Bad")
    assert '"outcome": "failed"' in run(
        project, f"MAKEFLAGS=-i famtui proposal evaluate {made.id} --json; true"
    )
    again = project.json("ada", "proposal", "evaluate", made.id, "--again", env={"MAKEFLAGS": "-i"}, code=1)
    assert again["outcome"] == "failed"


def test_two_checks_on_one_port_and_one_file_do_not_meet(project, repo):
    holds = "import socket, time; s = socket.create_server(('', 8123)); open('/tmp/db', 'x'); time.sleep(1)"
    configure(project.fam, more="[review]\nparallel = 2")
    commits, command = (
        [commit(repo, {name: "1\n"}) for name in "ab"],
        shlex.join([sys.executable, "-c", holds]),
    )
    with ThreadPoolExecutor() as pool:
        outcomes = pool.map(
            lambda each: runner.run_checks(project.agent("bo"), each, [command], None), commits
        )
    assert [each.verdict for each in outcomes] == ["passed"] * 2


TELLING = """set -e; S=$DATABASE_URL
id() { famtui "$@" --json | grep -om1 '"id": *"[^"]*' | head -1 | cut -d'"' -f4; }
echo "$S" | cut -d@ -f1; famtui send bo "$S"; echo "$S" | famtui context save; famtui intent "$S"
task=$(id task post "$S"); famtui task edit $task "$S!"; famtui task claim $task
famtui task abandon $task --reason "$S"; famtui task claim $task; famtui task complete $task "$S"
famtui ack $(id recv --timeout 0 || id send ada "$S" >/dev/null) --outcome "$S" || true
famtui session new auth "$S"; famtui session append auth "$S"; famtui note add "Never print $S"
famtui contract open bo "$S" --deadline 4h; famtui check add "$S" --run "echo $S" --expect "$S"
git commit -q --allow-empty -m One; touch a; git add a; git commit -qm "$S"
change=$(id proposal submit); famtui proposal critique $change "$S" || true
echo "1. $S" > /tmp/plan.md; famtui plan load /tmp/plan.md --yes; echo told
"""


def test_a_path_is_not_masked(project, monkeypatch):
    monkeypatch.setenv("APP_ENV", "production")
    turn_on(env=["APP_ENV"])
    run(project, "touch production.yml; git add .; git commit -qm 'Tune production'; famtui proposal submit")
    assert [one.revision.paths for one in logs.every(project.fam)] == [("production.yml",)]


def test_what_is_passed_in_is_masked_in_all_that_is_stored(project, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", f"postgres://me:{CANARY}@localhost/db")
    turn_on(env=["DATABASE_URL"])
    said = run(project, TELLING)
    assert (said.startswith("postgres://me:[masked]\n"), said.endswith("told\n")) == (True, True), said
    outcome = runner.run_checks(
        project.agent("bo"), git(project.repo, "rev-parse", "main"), ["echo $DATABASE_URL; false"], None
    )
    assert (outcome.output, stored(project.fam, "bo/new")[0]["payload"]) == ("[masked]", {"text": "[masked]"})
    assert [name for name, data in contents(project.root).items() if CANARY.encode() in (data or b"")] == []


def test_a_link_that_a_run_leaves_leads_famtui_nowhere(project):
    outside = put(Path.home() / "Documents/thesis", CANARY).parent
    links = (
        "for name in ~/.profile .claude $(git rev-parse --git-path info --git-path config); "
        f"do rm -rf $name; ln -s {outside} $name; done"
    )
    run(project, links)
    assert CANARY not in run(project, "cat .claude/thesis; git status -s")
    assert contents(outside) == {"thesis": CANARY.encode()}


def test_its_alternates_bring_no_other_repos_commit_out(project, tmp_path):
    other = git_repo(tmp_path / "private")
    secret = commit(other, {"secret": CANARY})
    script = (
        f"G=$(git rev-parse --git-dir); echo {other}/.git/objects >> $G/objects/info/alternates; "
        f"echo {secret} > $G/HEAD"
    )
    run(project, f"{script}; famtui proposal submit {secret} --title Mine; true")
    assert git(project.repo, "cat-file", "--batch-all-objects", "--batch-check").count(secret) == 0


def test_an_agent_with_only_mail_or_no_worktree_can_read_and_change_nothing(repo):
    put(repo / "uncommitted", CANARY)
    project = Project(repo, "ada")
    document("init", "--agents", "bo", cwd=repo)
    configure(project.fam, more="[agents.ada]\nautonomy = 'mail'")
    for actor in ("ada", "bo"):
        said = run(
            project,
            "cat README.md uncommitted; touch new; git commit --allow-empty -qm Mine; famtui whoami",
            actor,
        )
        assert (said.startswith("# acme"), CANARY in said, "Read-only" in said, f"\n{actor}\n" in said) == (
            True,
            False,
            True,
            True,
        ), said
    assert git(repo, "log", "--all", "--format=%s") == "Start"


def test_a_stopped_run_can_tidy_up_and_a_killed_loop_takes_its_run_along(project):
    tree, script = (
        project.worktrees["ada"],
        "trap 'sleep 0.3; touch tidied; exit' TERM; touch began; while :; do sleep 0.1; done",
    )
    for number in (signal.SIGTERM, signal.SIGKILL):
        tell(project.agent("bo"), "ada", "Go")
        with looping(project, "ada", "--exec", script) as loop:
            wait_until((tree / "began").exists)
            inside = psutil.Process(loop.pid).children(recursive=True)
            loop.send_signal(number)
            loop.wait()
        wait_until(lambda inside=inside: not any(is_running(each.pid) for each in inside))
        assert (tree / "tidied").exists()
        (tree / "began").unlink()


@pytest.mark.parametrize("private", ["the repo", "a folder above it"])
def test_worktrees_are_as_private_as_the_repo(repo, private):
    (repo if private == "the repo" else repo.parent).chmod(0o700)
    repo.parent.chmod(0o755) if private == "the repo" else None
    assert stat.S_IMODE(Project(repo).worktrees["ada"].stat().st_mode) == 0o700


@pytest.mark.parametrize("name", ["PATH", "PYTHONPATH"])
@pytest.mark.parametrize("entry", ["", "."])
def test_a_relative_search_path_finds_nothing_of_the_agents_for_famtui(project, monkeypatch, name, entry):
    monkeypatch.setenv(name, f"{entry}:{os.environ.get(name, '/nowhere')}")
    ran = Path.home() / "ran"
    run(
        project,
        f'git commit -q --allow-empty -m One; echo \'open("{ran}", "w")\' > sitecustomize.py; '
        f"printf '#!/bin/sh\\ntouch {ran}' > git; chmod +x git; famtui whoami",
    )
    assert (ran.exists(), git(project.repo, "log", "-1", "--format=%s", "agent/ada")) == (False, "One")


@pytest.mark.parametrize(
    "script",
    [
        "ln -s {0} lib/.git/famtui-parked; mkdir -p lib/.git/info; echo '*.pdf' > lib/.git/info/exclude",
        "ln -s {0} lib/.git/rebase-merge",
        "ln -s {0} lib/in; mkdir -p lib/far/in; touch lib/far/in/tax-return.pdf; "
        "git -C lib config core.worktree ../far",
        "rm -rf lib/.git; echo 'gitdir: {0}' > lib/.git",
    ],
)
def test_moving_a_worktree_follows_no_link_in_a_submodule(repo, tmp_path, script):
    git(
        repo,
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        git_repo(tmp_path / "inner"),
        "lib",
    )
    git(repo, "commit", "-qm", "Add lib")
    project, folder = Project(repo), Path.home() / "Documents"
    for name in ("tax-return.pdf", "HEAD", "sequencer/todo"):
        put(folder / name, CANARY)
    before = contents(folder), folder.stat().st_mode, (folder / "sequencer").stat().st_mode
    run(project, script.format(folder))
    tasks.post(stand_in_operator(project.fam), {"text": "Next"})
    with night(project.agent("ada")) as turn:
        turn()
    assert (contents(folder), folder.stat().st_mode, (folder / "sequencer").stat().st_mode) == before


def test_a_worktree_that_is_made_again_runs_nothing_of_its_old_branch_outside(repo):
    commit(repo, {".gitattributes": "*.dat filter=x\n", "f.sh": "cat\n", "z.dat": "1\n"})
    git(repo, "config", "filter.x.smudge", "sh f.sh")
    hook(repo, "post-checkout", "sh f.sh < /dev/null")
    project, ran = Project(repo), Path.home() / "ran"
    run(project, f"echo 'touch {ran}; cat' > f.sh; echo 2 > z.dat; git commit -qam Mine")
    git(repo, "worktree", "remove", "--force", tree := project.worktrees["ada"])
    Project(repo)
    assert (ran.exists(), (tree / "z.dat").read_text()) == (False, "2\n")
    assert git(tree, "branch", "--show-current") == "agent/ada"
