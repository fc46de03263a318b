import shutil

import pytest

from support.loops import Puppet
from support.project import Project


@pytest.fixture(autouse=True)
def programs(clean_environment, tmp_path, monkeypatch):
    """The only folder on PATH, so that no test can reach a real agent program."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("git", "sh", "cat", "mv", "sleep", "seq", "env"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def project(repo, programs):
    return Project(repo, "ada,bo")


@pytest.fixture
def puppet(tmp_path):
    with Puppet(tmp_path / "puppet") as made:
        yield made
