"""Boxes with a real sshd, each in namespaces of its own. The tests are skipped where those can't be made."""

import os
from importlib.util import find_spec

import pytest

import boxes as stand_ins
from support.sandbox import can_start, turn_on


@pytest.fixture
def boxes(clean_environment, tmp_path, monkeypatch):
    if not (stand_ins.can_start() and can_start() and find_spec("distributed")):
        pytest.skip("It needs root, OpenSSH's server, bubblewrap and Dask.")
    turn_on()
    with stand_ins.Boxes(tmp_path / "boxes") as made:
        monkeypatch.setenv("PATH", f"{made.bin}{os.pathsep}{os.environ['PATH']}")
        yield made
