"""Checks on boxes that are reached over SSH."""

import re
import socket
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from famstore.checkouts import train
from famstore.checks import slots
from famstore.checks.runner import Base, run_checks
from famstore.checks.workers import record
from famstore.errors import Interrupted
from famstore.fam import settings
from famstore.fam.handles import stand_in_operator
from famstore.proposals import logs
from support.fams import git, git_repo
from support.in_process import document
from support.loops import configure, wait_until
from support.plans import is_quiet, load, operate, rows, stop
from support.project import Project
from support.review import commit
from support.stories import put
from support.terminal import Terminal
from support.workers import PATIENCE, add_settings, await_states, check, enlist, serving, workers


def at_work(fam, on=""):
    return wait_until(
        lambda: next(
            (name for name, each in workers(fam).items() if any(on in one.output for one in each.running)), ""
        ),
        PATIENCE,
    )


def test_two_boxes_are_set_up_and_a_plan_lands_though_one_is_killed_in_mid_check(repo, boxes):
    project, made = Project(repo), {name: boxes.add(name) for name in ("box1", "box2")}
    manual = "".join(path.read_text() for path in (Path(__file__).parents[2] / "docs").glob("*.md"))
    script = put(Path.home() / "agent.py", re.search(r"```python\n(import json, os.*?)```", manual, re.S)[1])
    slow, agents = (
        "if grep -qs second *.txt; then echo at-work; sleep 4; fi",
        f'{{ exec = "{sys.executable} {script}" }}',
    )
    configure(
        project.fam,
        f"agents = {{ ada = {agents}, bo = {agents} }}\n[profiles.default]\ncommands = ['{slow}']",
    )
    for name in made:
        add_settings(project.fam, f'[workers.{name}]\nssh = "root@{name}"\nslots = 2')
        with Terminal("worker", "setup", name, cwd=repo, patience=PATIENCE, size=(200, 40)) as setup:
            assert (setup.finish(), f"{name} is ready, with 2 slots" in setup.text) == (0, True), setup.text
    load(project, "1. first\n2. second (after 1)\n")
    try:
        assert "Checks run on the workers (box1 and box2)" in operate(project, "start", "--train")
        await_states(project.fam, box1="ready", box2="ready")
        made.pop(killed := at_work(project.fam, "at-work")).kill()
        (other,) = made
        wait_until(lambda: len(train.read(project.fam).cars) == 2 and is_quiet(project), PATIENCE)
        listed = {
            each["name"]: (each["state"], each["slots"]) for each in document("worker", "list", cwd=repo)
        }
        assert listed == {killed: ("out of reach", 2), other: ("ready", 2)}
        assert (
            train.read(project.fam).cars[1].worker,
            f"tested on {other}" in operate(project, "train", "show"),
        ) == (other, True)
        operate(project, "train", "land", "--yes")
    finally:
        stop(project)
    happened = {event.event for one in logs.every(project.fam) for event in one.history}
    assert (len(list(repo.glob("*.txt"))), "returned" in happened, rows(project)) == (2, False, [])
    wait_until(lambda: "python" not in made[other].run("cat /proc/[0-9]*/comm"))


def test_a_box_gets_submodules_large_files_and_tags_but_included_files_only_if_named(repo, boxes, tmp_path):
    commit(inner := git_repo(tmp_path / "inner"), {"part": "inner\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(inner), "lib")
    git(repo, "lfs", "install", "--local", "--skip-repo")
    commit(repo, {".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "large\n", ".gitignore": ".env\n"})
    git(repo, "tag", "-am", "One", "v1")
    put(repo / ".worktreeinclude", ".env\n")
    put(repo / ".env", "made-up-secret\n")
    project, reading = (
        Project(repo),
        "cat lib/part big.bin; git describe --abbrev=0; cat .env 2>/dev/null; cat ~/warm",
    )
    configure(project.fam, setup := '[worktrees]\nsetup = "test -e ~/warm || date +%N > ~/warm"')
    box = enlist(project.fam, boxes.add("box1"))
    with serving(project.fam, box1="ready"):
        first = check(project, reading)
        assert (first.worker, first.output.split()[:-1]) == ("box1", ["inner", "large", "v1"]), first
        assert not box.run(
            "grep -rl made-up-secret /root /tmp; grep -rl 'PRIVATE KEY' /root/.local/share/famtui/worker/*/fam /tmp"
        )

        assert check(project, reading).output == first.output  # its cache has stayed warm
        assert check(project, "cat .env").worker == ""
        commit(repo / "lib", {"part": "newer\n"})
        git(repo, "add", "lib")
        commit(repo, {"big.bin": "larger\n"})
        path = settings.path(project.fam)
        put(path, path.read_text().replace(setup, f'{setup}\ninclude_on = ["box1"]'))
        wait_until(lambda: (found := check(project, reading)).worker and found, PATIENCE)
        assert check(project, reading).output.split()[:-1] == ["newer", "larger", "v1", "made-up-secret"]


def test_a_job_is_confined_and_all_listens_on_loopback_under_tls_and_a_stop_ends_its_tree(repo, boxes):
    project = Project(repo)
    box, is_wanted = enlist(project.fam, boxes.add("box1"), slots=2), threading.Event()
    put(box.home / "canary", "Theirs\n")
    with serving(project.fam, box1="ready"), ThreadPoolExecutor() as pool:
        found = check(
            project, "cat /root/canary /mnt/host_key; env; grep -a KEY /proc/*/cmdline /proc/*/environ"
        )
        assert (
            found.worker,
            "Theirs" in found.output,
            "PRIVATE" in found.output,
            slots.count(project.fam),
        ) == ("box1", False, False, 2)
        ours = [each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"]
        theirs = [line.split()[3] for line in box.run("ss -Hltn").splitlines()]
        assert ([each.ip for each in ours], [each.rpartition(":")[0] for each in theirs]) == (
            ["127.0.0.1"],
            ["127.0.0.1"] * 2,
        )
        (
            context := ssl.create_default_context(
                cafile=record.read(project.fam, settings.load(project.fam)).tls[0]
            )
        ).check_hostname = False
        with (
            pytest.raises((ssl.SSLError, ConnectionError, AssertionError)),
            context.wrap_socket(socket.create_connection(ours[0])) as stranger,
        ):
            assert stranger.recv(1)

        is_wanted.set()
        running = pool.submit(
            check,
            project,
            "setsid sleep 601 & echo begun; sleep 602",
            carry_on=lambda pid: is_wanted.is_set(),
        )
        assert (at_work(project.fam, "begun"), "601" in box.run("cat /proc/[0-9]*/cmdline")) == ("box1", True)
        try:
            with Terminal(cwd=repo, size=(120, 36)) as console:
                console.wait_for("Nothing needs you")
                console.press("6")
                console.wait_for("Workers")
                console.press("]]]]")
                console.wait_for("1 of 2")
                console.wait_for("begun")
        finally:
            is_wanted.clear()
        with pytest.raises(Interrupted):
            running.result()
        wait_until(lambda: "601" not in box.run("cat /proc/[0-9]*/cmdline"))


def test_a_box_that_is_full_or_cut_off_or_lacks_a_tool_blames_nobody(repo, boxes):
    project = Project(repo)
    configure(project.fam, '[profiles.default]\ncommands = ["tr a b < /dev/null"]')
    box = enlist(project.fam, boxes.add("box1"))
    enlist(project.fam, boxes.add("lacking", "mount --bind /bin/false /usr/bin/tr"))
    boxes.add("older")
    add_settings(project.fam, '[workers.older]\nssh = "older"\n[workers.gone]\nssh = "gone"')
    with (
        serving(project.fam, box1="ready", lacking="unfit", older="unfit", gone="out of reach"),
        ThreadPoolExecutor() as pool,
    ):
        ((kind, why),) = rows(project)
        assert (
            kind,
            "trunk's checks fail there" in why,
            "famtui worker setup older" in why,
            "gone" in why,
        ) == ("workers_out", True, True, False)

        running = pool.submit(check, project, "echo begun; sleep 5")
        at_work(project.fam, "begun")
        box.cut_off()
        assert (running.result().passed, running.result().worker, slots.count(project.fam)) == (
            True,
            "",
            settings.load(project.fam).slots,
        )
        assert [
            "No worker is in reach, so checks run on this machine" in why for _, why in rows(project)
        ] == [True]

        box.reconnect()
        await_states(project.fam, box1="ready")
        box.run("mount --bind /bin/false /usr/bin/tr")  # it breaks after it has been proved
        commit(repo, {"a": "1"})
        head, base = git(repo, "rev-parse", "HEAD", "HEAD~").split()
        outcome = run_checks(stand_in_operator(project.fam), head, ["tr a b < /dev/null"], Base(base, "main"))
        assert (outcome.verdict, outcome.results[0].worker) == ("passed", "")
        await_states(project.fam, box1="unfit")
        box.run("umount /usr/bin/tr")
        commit(repo, {"a": "2"})
        await_states(project.fam, box1="ready")

        box.run("mount -o remount,size=50m /tmp")
        assert (
            check(project, "true").worker,
            wait_until(lambda: workers(project.fam)["box1"].problem)[:16],
        ) == ("", "Its disk is full")


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (
            "mount --bind /dev/null /usr/bin/git; mount --bind /dev/null /usr/bin/bwrap",
            "lacks git and bubblewrap",
        ),
        ("mount --bind /dev/null $(realpath /usr/bin/python3)", "has no Python 3.11"),
        ("rm /mnt/key.pub", "`ssh box1` must work without asking"),
    ],
)
def test_setup_says_what_a_box_lacks(repo, boxes, more, words):
    boxes.add("box1", more)
    add_settings(Project(repo).fam, '[workers.box1]\nssh = "box1"')
    with Terminal("worker", "setup", "box1", cwd=repo, size=(300, 20)) as setup:
        assert (setup.finish(), words in setup.text) == (1, True), setup.text
