"""Whatever the operator has not committed is byte for byte the same after a merge or a promotion."""

import random
import shutil
from pathlib import Path

import pytest

from famstore import Refused
from famstore.oversight.actions import closing, merging
from support.awkward import add_submodule
from support.fams import git
from support.obstacles import hook
from support.review import approved, commit, last_landed
from support.scale import scaled
from support.stories import MINUTES, finished_session, put, worktree

TRACKED = ("a.txt", "b.txt", "c.txt", "d.txt", "dir/e.txt", "dir/f.txt")
UNTRACKED = ("new.txt", "dir/new.txt", "out.log", "build/out.txt", "dir/out.log", "made/inner.txt", MINUTES)
CHANGES = ("dirty", "staged", "both", "deleted", "removed", "mode", "assume-unchanged", "skip-worktree")
HOOKS = ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-merge")
REWRITE = "for f in *.txt *.log dir/* lib/*.md; do test ! -f $f || echo tidied >> $f; done"
SCRIPTS = ("exit 1", REWRITE, f"{REWRITE}; exit 1", f"{REWRITE}; git add -A", "git stash -u; git clean -fdx")
WAYS_IN = ("", "", 'cd "$(dirname "$0")/../.."; ')


def state(repo, paths):
    """Each path's bytes, mode and entry in the index, with its flags."""
    index = {line.partition("\t")[2]: line for line in git(repo, "ls-files", "--stage", "-v").splitlines()}
    files = {path: repo / path for path in paths}
    return {p: (index.get(p), f.is_file() and (f.read_bytes(), f.stat().st_mode)) for p, f in files.items()}


def make_a_mess(dice, repo):
    """Gives the paths that hold the operator's work."""
    chosen = dice.sample(TRACKED, dice.randint(0, 3))
    for path in chosen:
        if (how := dice.choice(CHANGES)) in ("deleted", "removed"):
            (repo / path).unlink()
        elif how == "mode":
            (repo / path).chmod(0o755)
        else:
            put(repo / path, f"mine: {how}\n")
        if how in ("staged", "both", "removed"):
            git(repo, "add", path)
        if how == "both":
            put(repo / path, "mine again\n")
        if "-" in how:
            git(repo, "update-index", f"--{how}", path)
    chosen += dice.sample(UNTRACKED, dice.randint(0, 2))
    chosen += dice.sample(["lib/README.md", "lib/x.txt"], dice.choice([0, 0, 1, 2]))
    for path in set(chosen) - set(TRACKED):
        put(repo / path, "mine\n")
    return chosen


def propose(dice, ada, bo, repo):
    tree = worktree(repo, "ada")
    how = dice.choice(["edit", "edit", "edit", "delete", "folder to file", "bump", "submodule to files"])
    if how == "delete":
        git(tree, "rm", "-q", dice.choice(TRACKED))
    elif how == "folder to file":
        git(tree, "rm", "-qr", "dir")
        commit(tree, {"dir": "A file\n"})
    elif how == "bump":
        later = commit(repo / "lib", {"README.md": "Later\n", "x.txt": "Later\n"})
        git(repo / "lib", "switch", "-q", "--detach", "HEAD^")
        git(tree, "update-index", "--cacheinfo", f"160000,{later},lib")
    elif how == "submodule to files":
        git(tree, "rm", "-q", "--cached", "lib")
        commit(tree, {"lib/README.md": "Vendored\n"})
    names = [*TRACKED, *UNTRACKED[:-1], "made"]
    return approved(ada, bo, tree, {dice.choice(names) if how == "edit" else "other.txt": "ada's\n"})


@pytest.mark.parametrize("seed", range(scaled(15, 600)))
def test_it_is_untouched_whether_the_commit_lands_or_not(ada, bo, operator, repo, seed):
    dice = random.Random(seed)
    commit(repo, dict.fromkeys(TRACKED, "committed\n") | {".gitignore": "*.log\nbuild/\n"})
    add_submodule(repo)
    made = propose(dice, ada, bo, repo) if dice.random() < 0.65 else None
    hiding = {"submodule.lib.ignore": "dirty", "submodule.recurse": "true", "merge.autoStash": "true"}
    for name in dice.sample(sorted(hiding), dice.randint(0, 3)):
        git(repo, "config", name, hiding[name])
    finished_session(ada, bo)
    commit(repo, {dice.choice(["a.txt", "later.txt", "later.txt"]): "The trunk moved\n"})
    paths, head = make_a_mess(dice, repo), git(repo, "rev-parse", "HEAD")
    saved, did_save = repo / "saved-meanwhile.txt", Path.home() / "saved"
    for name in dice.sample(HOOKS, dice.choice([0, 1, 1, 2])):
        saving = f"echo mine > {saved}; touch {did_save}; " * (name in HOOKS[:4])
        hook(repo, name, saving + dice.choice(WAYS_IN) + dice.choice(SCRIPTS))
    before, everything = state(repo, paths), state(repo, {*TRACKED, *UNTRACKED, "lib/README.md"})

    try:
        (merging.merge(operator, made.id) if made else closing.promote(operator, ["auth"])).proceed()
    except Refused as refusal:
        print("Refused:", refusal)
        assert (git(repo, "rev-parse", "HEAD"), state(repo, everything)) == (head, everything)
    else:
        print("Landed")
        assert git(repo, "rev-parse", "HEAD^") == head
        assert made is None or last_landed(repo) == made.commit
        assert made or "auth" in git(repo, "show", f"HEAD:{MINUTES}")
    assert state(repo, paths) == before
    assert not did_save.exists() or saved.read_text() == "mine\n"
    assert not (paths and git(repo, "stash", "list")) and not (repo / ".git/MERGE_HEAD").exists()


@pytest.mark.parametrize("mine", ["later.txt", "a.txt"], ids=["a hook fails", "it conflicts"])
def test_a_failed_merge_keeps_what_git_status_hides_in_a_submodule(ada, bo, operator, repo, mine):
    add_submodule(repo)
    made = approved(ada, bo, worktree(repo, "ada"), {"a.txt": "ada's\n"})
    commit(repo, {mine: "The trunk moved\n"})
    git(repo, "config", "submodule.lib.ignore", "dirty")
    git(repo, "config", "submodule.recurse", "true")
    put(repo / "lib/README.md", "mine\n")
    hook(repo, "pre-merge-commit", f"{REWRITE}; exit 1")
    with pytest.raises(Refused):
        merging.merge(operator, made.id).proceed()
    assert (git(repo, "status", "-s"), (repo / "lib/README.md").read_text()) == ("", "mine\n")


@pytest.mark.parametrize("place", [".git/hooks", "tracked", "ignored", "linked"])
def test_a_hook_that_finds_the_repo_by_its_own_path_finds_the_clone(ada, bo, operator, repo, place):
    commit(repo, {".gitignore": "ignored\n"})
    up = "../.." if place == ".git/hooks" else ".."
    script = f'#!/bin/sh\ncd "$(dirname "$(realpath "$0")")/{up}"; git checkout -q .; cat {MINUTES}; exit 1\n'
    put(repo / place / "pre-commit", script).chmod(0o755)
    if place in ("tracked", "linked"):
        git(repo, "add", place)
        git(repo, "commit", "-qm", "Add a hook")
    if place == "linked":
        (repo / ".git/hooks/pre-commit").symlink_to("../../linked/pre-commit")
    else:
        git(repo, "config", "core.hooksPath", place)
    finished_session(ada, bo)
    put(repo / "README.md", "Mine")
    with pytest.raises(Refused, match=r"CLOSEOUT|Closeout"):
        closing.promote(operator, ["auth"]).proceed()
    assert (repo / "README.md").read_text() == "Mine"


def test_a_hook_after_the_commit_cannot_clean_away_an_ignored_file(ada, bo, operator, repo):
    commit(repo, {".gitignore": ".env\n"})
    put(repo / ".env", "Mine")
    hook(repo, "post-commit", "git clean -fdxq; echo No tool; exit 1")
    finished_session(ada, bo)
    said = closing.promote(operator, ["auth"]).proceed().summary
    assert ((repo / ".env").read_text(), "The post-commit hook failed: No tool" in said) == ("Mine", True)


@pytest.mark.parametrize("file", ["vendor", "vendor/lib"])
@pytest.mark.parametrize("is_filled", [True, False])
def test_no_file_takes_the_place_of_a_submodule_that_holds_anything(ada, bo, operator, repo, file, is_filled):
    lib = add_submodule(repo, "vendor/lib")
    git(tree := worktree(repo, "ada"), "rm", "-q", "--cached", "vendor/lib")
    shutil.rmtree(tree / "vendor")
    made = approved(ada, bo, tree, {file: "A file\n"})
    if not is_filled:
        git(repo, "submodule", "deinit", "-q", "-f", "vendor/lib")
    put(lib / "mine.txt", "Mine")
    with pytest.raises(Refused, match="replace the submodule vendor/lib"):
        merging.merge(operator, made.id).proceed()
    assert (lib / "mine.txt").read_text() == "Mine"


@pytest.mark.parametrize("lock", ["refs/heads/main.lock", "HEAD.lock", "index.lock"])
def test_a_lock_that_git_left_stops_it_before_any_file_changes(ada, bo, operator, repo, lock):
    made = approved(ada, bo, worktree(repo, "ada"))
    put(repo / ".git" / lock, "")
    with pytest.raises(Refused, match=r"(?s)would not move main.*remove that file"):
        merging.merge(operator, made.id).proceed()
    assert git(repo, "status", "--porcelain") == ""
