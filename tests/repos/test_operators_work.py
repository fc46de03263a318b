"""Whatever the operator has not committed is byte for byte the same after a merge or a promotion."""

import random
from pathlib import Path

import pytest

from famstore import Refused
from famstore.oversight.actions import closing, merging
from support.awkward import add_submodule
from support.fams import git
from support.obstacles import hook
from support.review import approved, commit
from support.scale import scaled
from support.stories import MINUTES, finished_session, put, worktree

TRACKED = ("a.txt", "b.txt", "c.txt", "d.txt", "dir/e.txt", "dir/f.txt")
UNTRACKED = ("new.txt", "dir/new.txt", "out.log", "build/out.txt", "dir/out.log", "made/inner.txt", MINUTES)
CHANGES = ("dirty", "staged", "both", "deleted", "removed", "mode", "assume-unchanged", "skip-worktree")
HOOKS = ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-merge")
REWRITE = "for f in *.txt *.log dir/* lib/*.md; do test ! -f $f || echo tidied >> $f; done"
SCRIPTS = ("exit 1", REWRITE, f"{REWRITE}; exit 1", f"{REWRITE}; git add -A", "git stash -u; git clean -fdx")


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


@pytest.mark.parametrize("seed", range(scaled(40, 600)))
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
        hook(repo, name, saving + dice.choice(SCRIPTS))
    before, everything = state(repo, paths), state(repo, {*TRACKED, *UNTRACKED, "lib/README.md"})

    try:
        (merging.merge(operator, made.id) if made else closing.promote(operator, ["auth"])).proceed()
    except Refused as refusal:
        print("Refused:", refusal)
        assert (git(repo, "rev-parse", "HEAD"), state(repo, everything)) == (head, everything)
    else:
        print("Landed")
        assert git(repo, "rev-parse", "HEAD^") == head
        assert made is None or git(repo, "rev-parse", "HEAD^2") == made.commit
    assert state(repo, paths) == before
    assert not did_save.exists() or saved.read_text() == "mine\n"
    assert not (paths and git(repo, "stash", "list")) and not (repo / ".git/MERGE_HEAD").exists()
