import hashlib
import shutil
from pathlib import Path

import pytest

from famstore import Refused, mail, open_fam
from famstore.fam.roots import check_same_fam
from support.fams import git, git_repo, write_manifest
from support.stories import put


@pytest.fixture(params=["pointer", "botfam"])
def root(request, fam, repo):
    """The repo's fam, found by famtui's pointer or in botfam's folder."""
    if request.param == "pointer":
        put(repo / ".git/famtui-root", f"{fam.root}\n")
        return fam.root
    digest = hashlib.sha256(git(repo, "rev-parse", "HEAD").encode()).hexdigest()
    folder = Path.home() / ".botfam" / f"fam-{digest[:12]}"
    write_manifest(folder, ["ada"], repo)
    return folder


def test_every_checkout_of_a_repo_finds_the_same_root(root, repo, tmp_path, monkeypatch):
    git(repo, "worktree", "add", "-q", "-b", "ada", tmp_path / "with spaces/wt-ada")
    git(tmp_path, "clone", "-q", "--shared", repo, "shared")
    deep = tmp_path / "with spaces/wt-ada/src/deep"
    deep.mkdir(parents=True)
    (tmp_path / "link").symlink_to(deep)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "elsewhere"))
    assert {open_fam(cwd=cwd).root for cwd in (repo, deep, tmp_path / "link", tmp_path / "shared")} == {root}


def test_a_copied_repo_is_not_a_member(root, repo, tmp_path):
    shutil.copytree(repo, tmp_path / "copy")
    with pytest.raises(Refused, match="is not a member"):
        open_fam(cwd=tmp_path / "copy")


def test_the_flag_wins_over_the_variable_which_wins_over_the_repo(root, repo, tmp_path, monkeypatch):
    for name in ("flag", "variable"):
        write_manifest(tmp_path / name, [], repo)
    monkeypatch.setenv("COLLAB_ROOT", str(tmp_path / "variable"))
    assert open_fam(tmp_path / "flag", cwd=repo).root == tmp_path / "flag"
    assert open_fam(cwd=repo).root == tmp_path / "variable"
    with pytest.raises(Refused, match="this repo belongs to the fam at"):
        check_same_fam(open_fam(cwd=repo))


def test_each_way_of_having_no_fam_has_its_own_message(repo, tmp_path):
    moved = git_repo(tmp_path / "moved")
    put(moved / ".git/famtui-root", str(tmp_path / "gone"))
    for arguments, reason in [
        ({"cwd": repo}, "has no fam"),
        ({"cwd": moved}, "which is gone"),
        ({"root": tmp_path / "gone"}, "There is no folder"),
        ({"root": repo}, "is not a fam"),
    ]:
        with pytest.raises(Refused, match=reason):
            open_fam(**arguments)
    assert not (tmp_path / "gone").exists()


def test_a_damaged_manifest_lets_nobody_in(fam, ada):
    put(fam.root / "fam.toml", 'roster = ["ada"')
    with pytest.raises(Refused, match=r"fam\.toml is damaged: it is not TOML"):
        mail.send(ada, "stranger", {})


def test_a_manifest_saved_on_windows_reads_the_same(fam):
    path, clean = fam.root / "fam.toml", fam.manifest
    put(path, path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert open_fam(fam.root).manifest == clean
