"""famtui's commits meet the project's hooks, conventions and keys."""

import signal
from pathlib import Path

import pytest

from famstore import Refused, sessions
from famstore.oversight.actions import closing, merging
from famstore.proposals import reviewing
from famstore.train import evaluation
from support.awkward import CONVENTIONAL, add_submodule, sign_with_ssh
from support.console import console, press, words
from support.fams import git
from support.obstacles import hook
from support.review import approved, commit, configure, gate_of, last_landed
from support.stories import MINUTES, finished_session, put, read_all, worktree
from support.terminal import Terminal, at_terminal

TICKET = 'grep -q "^ACME-[0-9]" "$1" || { echo Name a ticket; exit 1; }'


def subject(repo):
    return git(repo, "log", "-1", "--no-show-signature", "--format=%s")


@pytest.mark.parametrize(
    ("history", "merge", "minutes"),
    [
        (["Add a thing"], "Page the list", "Add the minutes of session auth"),
        (["feat: one", "fix(api)!: two"], "fix: page the list", "docs: add the minutes of session auth"),
        (["add one", "mend two"], "page the list", "add the minutes of session auth"),
    ],
)
def test_subjects_follow_the_history(ada, bo, operator, repo, history, merge, minutes):
    for each in history:
        git(repo, "commit", "-q", "--allow-empty", "-m", each)
    commit(tree := worktree(repo, "ada"), {"a": "1"}, history[-1])
    assert merging.merge(operator, approved(ada, bo, tree).id).message.splitlines()[0] == merge
    finished_session(ada, bo)
    closing.close(operator, ["auth"]).proceed()
    assert subject(repo) == minutes


def test_a_hook_that_tidies_the_minutes_is_given_a_second_go(ada, bo, operator, repo):
    hook(repo, "pre-commit", f"grep -q tidied {MINUTES} || {{ echo tidied >> {MINUTES}; exit 1; }}")
    finished_session(ada, bo)
    closing.close(operator, ["auth"]).proceed()
    assert ((repo / MINUTES).read_text()[-7:], git(repo, "status", "--porcelain")) == ("tidied\n", "")


def test_hooks_see_the_branch_and_what_the_set_up_installs(fam, ada, bo, operator, repo):
    hook(repo, "pre-commit", 'test "$(git branch --show-current)" = main && tools/lint')
    finished_session(ada, bo)
    with pytest.raises(Refused, match=r"(?s)pre-commit hook refused.*tools/lint.*\[worktrees\] setup"):
        closing.close(operator, ["auth"]).proceed()
    configure(fam, more='[worktrees]\nsetup = "mkdir tools; ln -s /bin/true tools/lint; echo x >> README.md"')
    closing.close(operator, ["auth"]).proceed()
    assert git(repo, "show", "--name-only", "--format=") == MINUTES


@pytest.mark.parametrize("has_work", [False, True])
def test_the_hook_after_a_merge_runs_once_and_never_among_uncommitted_work(ada, bo, operator, repo, has_work):
    made = approved(ada, bo, worktree(repo, "ada"))
    hook(repo, "post-merge", "test -e src/paging.py && pwd >> $HOME/ran")
    if has_work:
        put(repo / "README.md", "Mine")
    said = merging.merge(operator, made.id).proceed().summary
    [where] = (Path.home() / "ran").read_text().splitlines()
    assert (where != str(repo), "ran in a clean checkout" in said) == (has_work, has_work)


def test_the_repos_merge_drivers_apply(ada, bo, operator, repo):
    commit(repo, {".gitattributes": "NEWS merge=union\n", "NEWS": "First\n"})
    made = approved(ada, bo, worktree(repo, "ada"), {"NEWS": "First\nada's\n"})
    commit(repo, {"NEWS": "First\nMine\n"})
    merging.merge(operator, made.id).proceed()
    assert (repo / "NEWS").read_text() == "First\nMine\nada's\n"


@pytest.mark.parametrize("has_work", [False, True])
def test_a_submodule_follows_each_bump_unless_it_holds_work(fam, ada, bo, operator, repo, has_work):
    lib, tree = add_submodule(repo), worktree(repo, "ada")
    git(tree, "-c", "protocol.file.allow=always", "submodule", "update", "-q", "--init")
    start = git(lib, "rev-parse", "HEAD")
    if has_work:
        put(lib / "README.md", "Mine")
    for number in "12":
        unpushed = commit(tree / "lib", {"next": number})
        git(tree, "add", "lib")
        said = merging.merge(operator, approved(ada, bo, tree, {"uses": number}).id).proceed().summary
        assert (git(lib, "rev-parse", "HEAD"), "lib stays" in said) == (
            start if has_work else unpushed,
            has_work,
        )
    assert git(repo, "status", "--porcelain") == " M lib" * has_work


def test_other_minutes_of_that_name_are_kept_and_an_edit_of_our_own_is_pointed_out(ada, bo, operator, repo):
    commit(repo, {MINUTES: "Last year's\n"})
    finished_session(ada, bo)
    preview, second = closing.promote(operator, ["auth"], [0]), MINUTES.replace(".md", "-2.md")
    assert preview.warnings == (
        "The repo has other minutes of that name. Both are kept: these are session-2.md.",
    )
    preview.proceed()
    [decision] = (repo / "doc/decisions").iterdir()
    assert ((repo / MINUTES).read_text(), "session-2.md" in decision.read_text()) == ("Last year's\n", True)
    sessions.append(ada, "auth", "CLOSEOUT: one more thing")
    assert closing.promote(operator, ["auth"]).warnings == ()
    commit(repo, {second: "Edited by hand\n"})
    assert closing.promote(operator, ["auth"]).warnings[0].startswith(f"{second} was edited")


def test_the_command_line_takes_a_message_or_opens_an_editor(fam, ada, bo, repo):
    hook(repo, "commit-msg", TICKET)
    finished_session(ada, bo)
    close = ("--root", fam.root, "session", "close", "auth")
    code, said = at_terminal(*close, "--yes")
    assert (code, "Name a ticket" in said, "--message" in said) == (1, True, True)
    assert "is empty" in at_terminal(*close, "-y", "-m", " ")[1]
    with Terminal(*close, env={"EDITOR": "sed -i '1s/^/ACME-7 /'"}) as terminal:
        terminal.press("e\r")
        terminal.wait_for("Message (e edits it): ACME-7 Add")
        terminal.press("y\r")
        assert terminal.finish() == 0
    assert subject(repo) == "ACME-7 Add the minutes of session auth"


async def test_the_console_offers_a_refused_message_for_editing(fam, ada, bo, repo):
    made = approved(ada, bo, worktree(repo, "ada"))
    hook(repo, "commit-msg", TICKET)
    read_all(ada, bo)
    async with console(fam) as pilot:
        await press(pilot, "x", "enter")
        assert "Name a ticket" in words(pilot, "#box")
        await press(pilot, "e", "home", *"ACME-7", "space", "enter")
        assert "Message ACME-7 Work" in words(pilot, "#box")
        await press(pilot, "enter")
    assert (subject(repo), last_landed(repo)) == ("ACME-7 Work", made.commit)


@pytest.mark.parametrize("front_end", ["console", "command"])
def test_git_gets_the_terminal_for_a_passphrase(fam, ada, bo, repo, front_end):
    home = finished_session(ada, bo)
    read_all(ada, bo)
    sign_with_ssh(repo, "quick?quiz")  # as keys, these would quit the console
    hook(repo, "commit-msg", CONVENTIONAL)
    command = ("session", "close", "auth", "-y") if front_end == "command" else ()
    with Terminal("--root", fam.root, *command) as terminal:
        if front_end == "console":
            terminal.wait_for("Ready to close")
            terminal.press("x\r")
        terminal.wait_for("Enter passphrase")
        terminal.press("quick?quiz\r")
        terminal.wait_for("Closed auth")
        if front_end == "console":
            terminal.press("q")
        assert terminal.finish() == 0
    signature = git(repo, "log", "-1", "--no-show-signature", "--format=%G?")
    assert (signature, (home / "ARCHIVED").exists()) == ("G", True)


def test_ctrl_c_at_the_passphrase_ends_the_commit_and_not_the_console(fam, ada, bo, repo):
    finished_session(ada, bo)
    read_all(ada, bo)
    sign_with_ssh(repo, "secret")
    with Terminal("--root", fam.root) as terminal:
        terminal.wait_for("Ready to close")
        terminal.press("x\r")
        terminal.wait_for("Enter passphrase")
        terminal.press("\x03")
        terminal.wait_for("The commit was interrupted")
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.finish() == 128 + signal.SIGTERM
    assert subject(repo) == "Start"


def test_a_conventional_subject_is_cut_cleanly_and_the_body_has_the_whole_title(ada, bo, operator, repo):
    commit(repo, {"commitlint.config.js": ""})
    title = "API paging for the list of orders, the list of customers, invoices, and their exports"
    commit(tree := worktree(repo, "ada"), {"b": "1"})
    made = reviewing.submit(ada, commit(tree, {"a": "1"}), title, reviewers="bo")
    reviewing.approve(bo, made.id, made.commit)
    first, whole = merging.merge(operator, made.id).message.split("\n\n")
    assert first == "chore: api paging for the list of orders, the list of customers…"
    assert whole.replace("\n", " ") == title


def test_what_a_hook_adds_is_named_and_what_the_set_up_left_is_not_added(fam, ada, bo, operator, repo):
    configure(fam, more="[worktrees]\nsetup = \"pwd > 'build [1].cfg'\"")
    hook(repo, "pre-commit", "echo auth >> README.md; git add -A")
    finished_session(ada, bo)
    assert closing.close(operator, ["auth"]).proceed().summary.endswith("A hook also changed README.md.")
    assert git(repo, "show", "--name-only", "--format=").split() == ["README.md", MINUTES]


def test_a_commit_that_a_hook_has_emptied_does_not_land(ada, bo, operator, repo):
    hook(repo, "pre-commit", "git stash -qu")
    home = finished_session(ada, bo)
    with pytest.raises(Refused, match=r"A hook took .* out of the commit"):
        closing.close(operator, ["auth"]).proceed()
    assert (subject(repo), (home / "ARCHIVED").exists()) == ("Start", False)


def test_a_merge_driver_may_be_a_script_in_the_repo(ada, bo, operator, repo):
    put(repo / "both", '#!/bin/sh\ncat "$2" >> "$1"\n').chmod(0o755)
    git(repo, "add", "both")
    commit(repo, {".gitattributes": "NEWS merge=both\n", "NEWS": "First\n"})
    git(repo, "config", "merge.both.driver", "./both %A %B")
    made = approved(ada, bo, worktree(repo, "ada"), {"NEWS": "ada's\n"})
    commit(repo, {"NEWS": "Mine\n"})
    merging.merge(operator, made.id).proceed()
    assert (repo / "NEWS").read_text() == "Mine\nada's\n"


def test_no_local_path_gets_into_the_name_of_a_decision(ada, bo, operator, repo):
    sessions.start(ada, "auth", "ada,bo", "Where?")
    sessions.append(bo, "auth", f"Keep {Path.home()}/keys", kind="decision")
    closing.close(operator, ["auth"], [0]).proceed()
    assert [path.name[11:21] for path in (repo / "doc/decisions").iterdir()] == ["keep-keys-"]


def test_a_set_up_that_fails_at_the_merge_is_not_held_against_the_proposal(fam, ada, bo, operator, repo):
    configure(fam, "true", more='[worktrees]\nsetup = "test ! -e $HOME/offline"')
    made = approved(ada, bo, worktree(repo, "ada"))
    evaluation.evaluate(bo, made.id)
    commit(repo, {"later": "1"})
    put(Path.home() / "offline", "")
    with pytest.raises(Refused, match="setup command exited with status 1"):
        merging.merge(operator, made.id).proceed()
    assert gate_of(fam, made).awaits_only_checks
    (Path.home() / "offline").unlink()
    evaluation.evaluate(bo, made.id)
    assert gate_of(fam, made).is_open


@pytest.mark.parametrize(
    "secret", ["ghp_" + "a1B2" * 9, "password=hunter2hunter2", "https://me:s3same@example.org"]
)
def test_no_secret_in_an_agents_words_is_committed(ada, bo, operator, repo, secret):
    commit(tree := worktree(repo, "ada"), {"a": "1"}, f"Log in with {secret}\n\nSee {secret}")
    one = reviewing.submit(ada, "agent/ada", f"Use {secret}")
    reviewing.approve(operator, one.id, one.commit, overrule=True)
    merging.merge(operator, one.id).proceed()
    sessions.start(ada, "auth", ["bo"])
    sessions.append(bo, "auth", f"Use {secret}", kind="decision", handoff=sessions.Handoff(secret, "b", "c"))
    sessions.append(bo, "auth", "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQ" * 9)
    sessions.append(ada, "auth", "CLOSEOUT: that is all")
    closing.close(operator, ["auth"], picked=[0]).proceed()
    history = git(repo, "log", "-p", "main") + one.title
    assert (secret[-20:] in history, "MIIEvQ" in history, tree.exists()) == (False, False, True)
    assert ("Log in with" in history, "doc/decisions" in history, history.count("that is all")) == (
        True,
        True,
        2,
    )
