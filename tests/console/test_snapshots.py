"""Each view of the demo's fam, on a fixed clock and with fixed ids. `make snapshots` updates the pictures."""

import os
import random
import time
from contextlib import ExitStack
from unittest.mock import patch

import pytest

from famstore.fam.handles import stand_in_operator
from famtui.console.app import Console
from famtui.console.views.catalogue import VIEWS
from famtui.demo.stage import staged
from support.console import SMALL, WIDE, press
from support.fams import Clock


@pytest.fixture(scope="module")
def report_folder():
    return os.environ["TEXTUAL_SNAPSHOT_TEMPDIR"]


@pytest.fixture(autouse=True)
def keep_report_folder(report_folder, clean_environment, monkeypatch):
    """The plugin keeps this in the environment, which is cleaned for each test."""
    monkeypatch.setenv("TEXTUAL_SNAPSHOT_TEMPDIR", report_folder)


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    """Staged once, since looking changes nothing; in the home folder, so that its paths are shown from `~`."""
    digits, clock, home = random.Random(1), Clock(), tmp_path_factory.mktemp("demo")
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{clock():.0f} +0000")
    environment = {
        "HOME": str(home),
        "PATH": os.environ["PATH"],
        "TZ": "UTC",
        "GIT_CONFIG_NOSYSTEM": "1",
        **dates,
    }
    with ExitStack() as held:
        with (
            patch("famstore.fam.records.random_digits", lambda: digits.randbytes(5).hex()),
            patch.dict(os.environ, environment, clear=True),
        ):
            time.tzset()
            fam, _ = held.enter_context(staged(home, clock))
        yield home, fam


@pytest.fixture
def morning(stage, monkeypatch):
    monkeypatch.setenv("HOME", str(stage[0]))
    return Console(stand_in_operator(stage[1]))


@pytest.mark.parametrize("size", [WIDE, SMALL], ids=["120x36", "80x24"])
@pytest.mark.parametrize("view", VIEWS.values(), ids=lambda view: view.name.lower())
def test_view(snap_compare, morning, view, size):
    key = view.key
    assert snap_compare(morning, terminal_size=size, run_before=lambda pilot: press(pilot, key))


@pytest.mark.parametrize("size", [WIDE, SMALL], ids=["120x36", "80x24"])
def test_a_review(snap_compare, morning, size):
    assert snap_compare(
        morning, terminal_size=size, run_before=lambda pilot: press(pilot, "8", "enter", *"]]]]]")
    )


def test_home_in_the_light_theme(snap_compare, morning):
    morning.theme = "light"
    assert snap_compare(morning, terminal_size=WIDE, run_before=press)


def test_welcome(snap_compare):
    outside = Console(None, why_no_fam="This folder is not in a git repo.")
    assert snap_compare(outside, terminal_size=SMALL, run_before=press)
