"""Mornings and views, on a fixed clock and with fixed ids. `make snapshots` updates the pictures."""

import os
import random
import re
import time
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import pytest

from famstore.fam.handles import stand_in_operator
from famtui.console.app import Console
from famtui.demo.stage import good_morning, troubled
from support.console import SMALL, WIDE, press
from support.fams import Clock
from support.mornings import bad_morning


@pytest.fixture(scope="module")
def report_folder():
    return os.environ["TEXTUAL_SNAPSHOT_TEMPDIR"]


@pytest.fixture(autouse=True)
def keep_report_folder(report_folder, clean_environment, monkeypatch):
    """The plugin keeps this in the environment, which is cleaned for each test."""
    monkeypatch.setenv("TEXTUAL_SNAPSHOT_TEMPDIR", report_folder)


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    """Each is staged once, since looking changes nothing. Its paths start at `~`."""
    with ExitStack() as held:
        makers = {
            "good": good_morning,
            "bad": bad_morning,
            "troubled": lambda home, clock: held.enter_context(troubled(home, clock))[0],
        }

        @cache
        def stage(name):
            digits, clock, home = random.Random(1), Clock(), tmp_path_factory.mktemp("demo")
            dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{clock():.0f} +0000")
            environment = {
                "HOME": str(home),
                "PATH": os.environ["PATH"],
                "TZ": "UTC",
                "GIT_CONFIG_NOSYSTEM": "1",
            }
            with (
                patch("famstore.fam.records.random_digits", lambda: digits.randbytes(5).hex()),
                patch.dict(os.environ, environment | dates, clear=True),
            ):
                time.tzset()
                return home, makers[name](home, clock)

        yield stage


SHOTS = [
    *(("good", keys, size) for keys in ("1", "7", "7 enter J ]") for size in (WIDE, SMALL)),
    *(("bad", keys, size) for keys in ("1", "4") for size in (WIDE, SMALL)),
    ("bad", "1", (200, 50)),
    ("bad", "S", SMALL),
    *(("troubled", keys, size) for keys in "1234567890" for size in (WIDE, SMALL)),
]


@pytest.mark.parametrize(
    ("name", "keys", "size"),
    SHOTS,
    ids=[f"{name}-{'-'.join(re.findall(r'[A-Za-z0-9]+', keys))}-{size[0]}" for name, keys, size in SHOTS],
)
def test_view(snap_compare, stages, monkeypatch, name, keys, size):
    home, fam = stages(name)
    monkeypatch.setenv("HOME", str(home))

    async def run_before(pilot):
        for key in ("1", *keys.split()):
            await press(pilot, key)

    assert snap_compare(Console(stand_in_operator(fam)), terminal_size=size, run_before=run_before)


def test_home_in_the_light_theme(snap_compare, stages):
    (morning := Console(stand_in_operator(stages("good")[1]))).theme = "light"
    assert snap_compare(morning, terminal_size=WIDE, run_before=press)


def test_welcome(snap_compare):
    outside = Console(None, why_no_fam="This folder is not in a git repo.")
    assert snap_compare(outside, terminal_size=SMALL, run_before=press)
