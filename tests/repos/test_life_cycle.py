"""Removing an agent, backing up, restoring, pruning and uninstalling, at a terminal and in real repos."""

import json
import multiprocessing
import re
import shutil
import subprocess
import tarfile

import pytest

from famstore import Refused, mail, sessions, tasks
from famstore.fam import presence
from famstore.fam.handles import Fam, stand_in_agent, stand_in_operator
from famstore.mail import addressing, message
from famstore.oversight.actions import landing, merging, verdicts
from famstore.oversight.lifecycle import backups, forgetting, restoring
from famstore.oversight.snapshot.observer import Observer
from famstore.proposals import logs, reviewing
from famstore.runs.record import Book
from famstore.tasks import task
from support.fams import contents, git
from support.in_process import document
from support.loops import loop_of
from support.project import Project
from support.review import commit, last_landed
from support.stories import claimed_task, put, stored, trouble
from support.terminal import Terminal, at_terminal, famtui


@pytest.fixture
def project(repo):
    return Project(repo, "ada:claude,bo:codex,cy:gemini")


def operate(*args, cwd, **options):
    code, said = at_terminal(*args, "--yes", cwd=cwd, size=(400, 60), **options)
    assert code == 0, said
    return said


def previewed(*args, cwd):
    with Terminal(*args, cwd=cwd, size=(400, 60)) as terminal:
        terminal.wait_for("[y/N]")
        terminal.press("y\r")
        assert terminal.finish() == 0, terminal.text
        return terminal.text


def proposal(project, author, name):
    made = commit(project.worktrees[author], {name: "1\n"})
    return reviewing.submit(project.agent(author), made, f"Add {name}")


@pytest.mark.parametrize(
    "words", ["agent remove cy", "backup b.tgz", "restore ../b.tgz", "prune", "uninstall"]
)
def test_each_needs_a_terminal_and_a_yes(project, words):
    put(project.fam.own / "evaluations/old.json", "{}")
    backups.back_up(stand_in_operator(project.fam), project.repo.with_name("b.tgz")).proceed()
    before = contents(project.root), contents(project.repo)
    assert "human operator at a terminal" in famtui(*words.split(), "--yes", cwd=project.repo).stderr
    with Terminal(*words.split(), cwd=project.repo) as terminal:
        terminal.wait_for("[y/N]")
        terminal.press("\r")
        assert terminal.finish() == 1
    assert (contents(project.root), contents(project.repo)) == before


def test_a_removed_agents_work_goes_on_and_nothing_of_its_is_lost(project):
    fam, ada, cy = project.fam, project.agent("ada"), project.agent("cy")
    held, blocked = claimed_task(cy), proposal(project, "ada", "a")
    meant = tasks.post(ada, {"text": "For cy", "suggested_owner": "cy"})
    reviewing.critique(cy, blocked.id, "Unsafe", "a:1", "blocking")
    addressing.set_group(ada, "devs", "bo,cy")
    mail.send(ada, "cy", {"text": "Still wanted"})
    mail.send(ada, "cy", {"text": "Do not deploy"}, type="security:notice")
    put(project.worktrees["cy"] / "half", "1\n")
    seat = presence.Seat(cy, "server")
    assert seat.take()
    assert "is open" in at_terminal("agent", "remove", "cy", "--yes", cwd=project.repo)[1]
    seat.leave()
    said = previewed("agent", "remove", "cy", cwd=project.repo)
    assert "2 unread messages" in said and "1 uncommitted file" in said
    assert '# [agents.cy]\n# program = "gemini"' in (fam.own / "settings.toml").read_text()
    assert "It waits for bo." in famtui("proposal", "gate", blocked.id, cwd=project.repo).stdout
    assert (fam.roster, addressing.group(fam, "devs")) == (("ada", "bo"), ["bo"])
    assert (tasks.claim(ada).id, tasks.find(fam, meant.id).suggested_owner) == (held.id, "")
    assert [one["payload"]["text"] for one in stored(fam, "cy/new")] == ["Still wanted", "Do not deploy"]
    assert (
        (project.worktrees["cy"] / "half").exists(),
        project.run("cy", "send", "ada", "Hi").returncode,
    ) == (True, 1)
    assert [row.kind for row in trouble(fam, git=True)] == ["orphan_mailbox"]
    assert [(each.actor, each.text) for each in logs.find(fam, blocked.id).standing] == [
        ("operator", "cy said: Unsafe")
    ]
    assert "It can land" in verdicts.approve(stand_in_operator(fam), blocked).summary


def test_a_backup_is_restored_in_a_clone_on_another_machine_and_its_train_lands(project, tmp_path):
    git(tmp_path, "clone", "-q", project.repo, clone := tmp_path / "other/code")
    made = proposal(project, "ada", "a")
    reviewing.approve(project.agent("bo"), made.id, made.commit)
    landing.run(stand_in_operator(project.fam))
    loose = commit(project.worktrees["bo"], {"b": "1\n"})
    sessions.start(project.agent("ada"), "auth", "bo", "Tokens?")
    operate("backup", tmp_path / "b.tgz", cwd=project.repo)
    before, home = document("status", cwd=project.repo)["totals"], {"HOME": tmp_path / "other"}
    shutil.copy(tmp_path / "home/.gitconfig", tmp_path / "other")
    for gone in (project.root, project.repo, project.worktrees["ada"].parent):
        shutil.rmtree(gone)
    said = operate("restore", tmp_path / "b.tgz", cwd=clone, env=home)
    assert "bo works in ~/code.agents/wt-bo" in said
    after = document("status", cwd=clone, env=home)
    assert (after["totals"], [row["kind"] for row in after["findings"]]) == (
        before,
        ["ready_to_land", "unproposed_work"],
    )
    assert git(tree := tmp_path / "other/code.agents/wt-bo", "rev-parse", "HEAD") == loose
    assert document("whoami", cwd=tree, env=home)["actor"] == "bo"
    operate("train", "land", cwd=clone, env=home)
    assert last_landed(clone) == made.commit


def test_restoring_over_a_fam_keeps_that_and_its_newer_mail_and_waits_until_it_is_unused(project, tmp_path):
    fam, ada = project.fam, project.agent("ada")
    operate("backup", tmp_path / "b.tgz", cwd=project.repo)
    mail.send(ada, "bo", {"text": "Newer"})
    tasks.post(ada, {"text": "Later"})
    seat = presence.Seat(project.agent("bo"), "loop")
    assert seat.take()
    assert "The fam is in use" in at_terminal("restore", tmp_path / "b.tgz", "--yes", cwd=project.repo)[1]
    seat.leave()
    operate("restore", tmp_path / "b.tgz", cwd=project.repo)
    [aside] = fam.root.parent.glob("replaced-*")
    assert ([one["payload"]["text"] for one in stored(fam, "bo/new")], stored(fam, "tasks/open")) == (
        ["Newer"],
        [],
    )
    assert (len(stored(Fam(aside), "tasks/open")), trouble(fam, git=True)) == (1, [])


def test_a_file_that_is_no_whole_backup_of_this_project_is_refused_and_changes_nothing(project, tmp_path):
    operate("backup", whole := tmp_path / "b.tgz", cwd=project.repo)
    with tarfile.open(escaping := tmp_path / "escaping", "w:gz") as archive:
        for name in (backups.ABOUT, "../outside"):
            archive.addfile(tarfile.TarInfo(name))
    git(tmp_path, "init", "-q", other := tmp_path / "other")
    commit(other, {"other": "project\n"})
    before = contents(project.root.parent)
    for file, cwd, cause in (
        (put(tmp_path / "cut", whole.read_bytes()[:-5]), project.repo, "cut short"),
        (put(tmp_path / "text", "Hello"), project.repo, "no backup"),
        (escaping, project.repo, "famtui did not make it"),
        (tmp_path / "absent", project.repo, "No such file"),
        (whole, other, "another project"),
    ):
        code, said = at_terminal("restore", file, "--yes", cwd=cwd, size=(400, 9))
        assert (code, cause in said, contents(project.root.parent)) == (1, True, before), said
    assert "exists" in at_terminal("backup", whole, "--yes", cwd=project.repo)[1]


def _work_for_ever(root, name):
    agent = stand_in_agent(Fam(root), name)
    while True:
        mail.send(agent, "ada,bo,cy", {})
        while taken := mail.receive(agent):
            mail.ack(agent, taken.id)
        tasks.abandon(agent, tasks.claim(agent).id)
        sessions.append(agent, "s", "More")


def test_a_backup_made_while_agents_work_has_each_thing_once(fam, ada, operator, tmp_path):
    posted = sorted(tasks.post(ada, {"text": "Again"}).id for _ in range(5))
    sessions.start(ada, "s", "ada", "Go")
    context = multiprocessing.get_context("fork")
    workers = [context.Process(target=_work_for_ever, args=(fam.root, name)) for name in fam.agents()]
    try:
        for worker in workers:
            worker.start()
        for number in range(8):
            backups.back_up(operator, tmp_path / f"{number}.tgz").proceed()
        assert all(worker.is_alive() for worker in workers)
    finally:
        for worker in workers:
            worker.kill()
            worker.join()
    for number in range(8):
        restoring.unpack(tmp_path / f"{number}.tgz", folder := tmp_path / str(number))
        copy = Fam(folder / backups.FOLDER)
        boxes = [
            sorted(
                one.id
                for state in message.STATES
                for one in message.readable(copy, box, state)
                if not one.payload
            )
            for box in fam.agents()
        ]
        assert sorted(one.id for place in task.places(copy) for one in task.readable(copy, *place)) == posted
        assert (boxes, Observer(copy).snapshot().damage) == ([boxes[0]] * 3, ())
    assert boxes[0]


def test_prune_takes_only_what_is_derived_or_finished_with(project):
    fam, operator, ada = project.fam, stand_in_operator(project.fam), project.agent("ada")
    merged, withdrawn, waiting = (proposal(project, name, name) for name in fam.agents())
    git(project.worktrees["ada"], "commit", "-q", "--amend", "-m", "Reworded")
    revised = reviewing.revise(ada, merged.id, git(project.worktrees["ada"], "rev-parse", "HEAD"))
    verdicts.approve(operator, revised)
    merging.merge(operator, merged.id).proceed()
    git(project.worktrees["ada"], "reset", "-q", "--hard", "main")
    reviewing.withdraw(operator, withdrawn.id)
    mail.send(operator, "ada", {"text": "Go"})
    with loop_of(ada, "echo done") as loop:
        loop.turn()

    def pinned():
        return set(git(project.repo, "for-each-ref", "--format=%(objectname)", "refs/famtui").split())

    def kept():
        return {name: data for name, data in contents(fam.root).items() if not name.startswith(".famtui")}

    [run], before = Book(fam).every(), kept()
    assert pinned() == {merged.commit, revised.commit, withdrawn.commit, waiting.commit}
    operate("prune", cwd=project.repo)
    assert (pinned(), len(list(fam.own.glob(f"runs/*/{run.id}.jsonl")))) == (
        {withdrawn.commit, waiting.commit},
        1,
    )
    operate("prune", "--older-than", "0", cwd=project.repo)
    assert (list(fam.own.glob(f"runs/*/{run.id}.jsonl")), list(Book(fam).every()), kept()) == (
        [],
        [run],
        before,
    )
    assert famtui("run", "show", run.id, cwd=project.repo).returncode == 0


def test_uninstall_leaves_the_users_files_as_they_were_and_init_puts_it_back(repo):
    own = put(
        repo / ".codex/hooks.json",
        json.dumps({"hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}}, indent=2) + "\n",
    )
    commit(repo, {".claude/settings.json": '{"permissions": {"deny": ["Bash(rm *)"]}}\n'})
    watched = (own, repo / ".git/config", repo / ".git/info/exclude")
    before = [path.read_bytes() for path in watched], git(repo, "status", "-s")
    project = Project(repo, "ada:claude,bo:codex,cy:gemini")
    put(project.worktrees["ada"] / "half", "1\n")
    said = operate("uninstall", cwd=repo)
    assert ([path.read_bytes() for path in watched], git(repo, "status", "-s", "--ignored")) == before
    assert [git(top, "status", "-s", "--ignored") for top in project.worktrees.values()] == [
        "?? half",
        "",
        "",
    ]
    assert ("The fam is still in" in said, said.count("worktree is still in")) == (True, 3)
    assert "of famtui's is left" in operate("uninstall", cwd=repo)
    assert (document("init", cwd=repo)["root"], (project.worktrees["ada"] / ".mcp.json").exists()) == (
        str(project.root),
        True,
    )


def test_a_blocked_proposal_of_a_removed_agent_is_the_operators_to_end(project):
    made, operator = proposal(project, "ada", "a"), stand_in_operator(project.fam)
    reviewing.critique(project.agent("bo"), made.id, "Unsafe", "a:1", "blocking")
    operate("agent", "remove", "ada", cwd=project.repo)
    [row] = trouble(project.fam, git=True)
    assert row.why == "bo has a blocking critique: Unsafe. ada was removed, so nobody can revise it."
    with pytest.raises(Refused, match="ada was removed"):
        verdicts.send_back(operator, made, "Again")


@pytest.mark.parametrize("how", [["--detach"], ["-b", "trying"]], ids=["detached", "on a branch"])
def test_prune_keeps_a_withdrawn_commit_that_the_operator_has_checked_out(project, how):
    operator = stand_in_operator(project.fam)
    verdicts.approve(operator, merged := proposal(project, "bo", "b"))
    merging.merge(operator, merged.id).proceed()
    reviewing.withdraw(operator, (made := proposal(project, "ada", "a")).id)
    git(project.worktrees["ada"], "reset", "-q", "--hard", "main")
    git(project.repo, "checkout", "-q", *how, made.commit)
    operate("prune", cwd=project.repo)
    assert git(project.repo, "for-each-ref", "--points-at", made.commit, "refs/famtui")


def test_a_backup_has_linked_folders_and_every_worktrees_commits_and_yours(project, tmp_path):
    git(tmp_path, "clone", "-q", project.repo, clone := tmp_path / "other/code")
    git(project.worktrees["ada"], "checkout", "-q", "-b", "feature")
    git(project.worktrees["bo"], "checkout", "-q", "--detach")
    made = [
        commit(top, {top.name: "1\n"})
        for top in (project.worktrees["ada"], project.worktrees["bo"], project.repo)
    ]
    sessions.start(project.agent("ada"), "auth", "bo", "Tokens?")
    (project.root / "sessions").symlink_to(shutil.move(project.root / "sessions", tmp_path / "elsewhere"))
    (tmp_path / "elsewhere/auth/round").symlink_to(project.root)
    operate("backup", tmp_path / "b.tgz", cwd=project.repo)
    home = {"HOME": tmp_path / "other"}
    shutil.copy(tmp_path / "home/.gitconfig", tmp_path / "other")
    said = operate("restore", tmp_path / "b.tgz", cwd=clone, env=home)
    assert document("status", cwd=clone, env=home)["totals"]["sessions"] == 1
    assert all(git(clone, "for-each-ref", "--contains", each) for each in made)
    git(clone, "merge", "-q", re.search(r"git merge (\S+)", said)[1])
    assert git(clone, "rev-parse", "HEAD") == made[2]


def test_a_fam_that_was_restored_is_backed_up_and_restored_again(project, tmp_path):
    made = []
    for name in ("1.tgz", "2.tgz"):
        made.append(commit(project.worktrees["ada"], {name: "1\n"}))
        operate("backup", tmp_path / name, cwd=project.repo)
        git(project.worktrees["ada"], "reset", "-q", "--hard", "main")
        put(project.root / "bo/new/torn.json", "{")
        assert "1 damaged file" in previewed("restore", tmp_path / name, cwd=project.repo)
    assert all(git(project.repo, "for-each-ref", "--contains", each) for each in made)


def test_a_fam_of_a_shallow_clone_is_restored_in_a_full_one(repo, tmp_path):
    commit(repo, {"second": "1\n"})
    git(tmp_path, "clone", "-q", "--depth=1", repo.as_uri(), shallow := tmp_path / "shallow")
    project = Project(shallow, "ada,bo")
    made = commit(project.worktrees["ada"], {"work": "1\n"})
    operate("backup", tmp_path / "fam.tgz", cwd=shallow)
    operate("restore", tmp_path / "fam.tgz", cwd=repo)
    assert git(repo, "rev-parse", "agent/ada") == made


def test_a_withdrawn_change_is_forgotten_so_that_git_collects_its_key(project):
    tree, ada = project.worktrees["ada"], project.agent("ada")
    leaked = commit(tree, {"key": "made-up\n"})
    one = reviewing.submit(ada, "HEAD", "Leaks")
    commit(tree, {"more": "1\n"})
    reviewing.revise(ada, one.id, "HEAD")
    assert "Withdraw it first" in at_terminal("prune", "--forget", one.id, "--yes", cwd=project.repo)[1]
    reviewing.withdraw(ada, one.id)
    assert "agent/ada still holds them" in previewed("prune", "--forget", one.id[:8], cwd=project.repo)
    git(tree, "reset", "-q", "--hard", "main")
    subprocess.run(forgetting.COLLECT, shell=True, cwd=project.repo, check=True)
    assert leaked not in git(project.repo, "cat-file", "--batch-all-objects", "--batch-check")
    assert (
        document("proposal", "show", one.id, cwd=project.repo)["state"],
        trouble(project.fam, git=True),
    ) == ("withdrawn", [])


def test_a_change_is_not_forgotten_while_the_train_still_has_it(project):
    operator, ada = stand_in_operator(project.fam), project.agent("ada")
    one = reviewing.submit(ada, commit(project.worktrees["ada"], {"key": "made-up\n"}), "Leaks")
    reviewing.approve(operator, one.id, one.commit)
    landing.run(operator)
    reviewing.withdraw(ada, one.id)
    with pytest.raises(Refused, match="still on the train"):
        forgetting.forget(operator, one.id)
    landing.run(operator)
    assert forgetting.forget(operator, one.id).proceed().data["refs"]
