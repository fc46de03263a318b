"""Every test gets a clean environment, a temporary HOME, and real files."""

import gc
import os
import time
from contextlib import suppress

import pytest

from famstore.fam.handles import Fam, stand_in_agent, stand_in_operator
from famstore.programs import NAMES
from support.fams import Clock, git_repo, write_manifest
from support.scale import SOAK

REAL_PROGRAMS = os.environ.get("FAMTUI_TEST_PROGRAMS")
collect_ignore = [] if REAL_PROGRAMS else ["programs"]  # `make test-programs` runs those, isolated


@pytest.fixture(scope="session")
def search_path(tmp_path_factory):
    """`doctor` asks each agent program its version. It must never reach one that this machine's user installed."""
    if REAL_PROGRAMS:
        return os.environ["PATH"]
    folder = tmp_path_factory.mktemp("programs")
    for name in NAMES:
        (folder / name).write_text("#!/bin/sh\necho 99.0.0\n")
        (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(autouse=True)
def clean_environment(tmp_path, monkeypatch, search_path):
    """No agent marker, conversation id, git or XDG setting of the caller's reaches famtui."""
    home = tmp_path / "home"
    home.mkdir()
    (home / ".gitconfig").write_text(
        "[user]\nname = Operator\nemail = operator@example.invalid\n[init]\ndefaultBranch = main\n"
        "[maintenance]\nauto = false\n"  # or each commit starts one more git
    )
    (home / ".config/famtui").mkdir(parents=True)  # the tests of the sandbox turn it on
    (home / ".config/famtui/settings.toml").write_text("sandbox.enabled = false\n")
    for name in set(os.environ) - {"PATH", "TMPDIR", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER"}:
        monkeypatch.delenv(name)
    clean = {"HOME": str(home), "TERM": "xterm-256color", "LANG": "C.UTF-8", "TZ": "UTC"}
    for name, value in (clean | {"GIT_CONFIG_NOSYSTEM": "1", "PATH": search_path}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(home)
    time.tzset()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def repo(tmp_path):
    """The operator's checkout, with one commit."""
    return git_repo(tmp_path / "acme")


@pytest.fixture
def fam(tmp_path, repo, clock):
    """ada, bo and cy's fam, on a clock that moves only when told to."""
    root = tmp_path / "fam"
    write_manifest(root, ["ada", "bo", "cy"], repo)
    return Fam(root, clock=clock)


@pytest.fixture
def ada(fam):
    return stand_in_agent(fam, "ada")


@pytest.fixture
def bo(fam):
    return stand_in_agent(fam, "bo")


@pytest.fixture
def cy(fam):
    return stand_in_agent(fam, "cy")


@pytest.fixture
def operator(fam):
    return stand_in_operator(fam)


def pytest_xdist_auto_num_workers():
    """Many tests wait for another process, so one worker a core would leave cores idle."""
    return min((os.cpu_count() or 1) + 1, 8)


def pytest_configure():
    """A run syncs some 150,000 files, and a later one deletes them. Both are much quicker in memory."""
    with suppress(OSError):
        memory = os.statvfs("/dev/shm")
        if not SOAK and memory.f_bavail * memory.f_frsize > 4 * 2**30 and not memory.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")


def pytest_sessionstart():
    """By default the collector takes a seventh of the run, walking modules and tests that never die."""
    gc.set_threshold(50_000, 2, 2)


def pytest_collection_finish():
    gc.freeze()
