"""These tests have the sandbox on, as a user has. They are skipped where it is not installed or can't start."""

import pytest

from support.project import Project
from support.sandbox import can_start, turn_on


@pytest.fixture(autouse=True)
def confined(clean_environment, monkeypatch):
    if not can_start():
        pytest.skip("bubblewrap can't start here.")
    turn_on()
    # Asking the installed package managers takes a second. The tests with a network do that.
    monkeypatch.setattr("famstore.sandbox.packages.asked", set)


@pytest.fixture
def project(repo):
    return Project(repo)
