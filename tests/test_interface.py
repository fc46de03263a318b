"""All that a release offered is still offered. Lines are added to released.txt, and never changed or removed."""

import re
from pathlib import Path

from support.interface import facts


def test_the_released_interface_is_kept(tmp_path):
    released = set(Path(__file__).with_name("released.txt").read_text().splitlines())
    offered = facts(tmp_path)
    # A command that has come to need less still takes all that it needed.
    needs = (line.rpartition(" ") for line in offered if re.fullmatch(r"command .* requires \d+", line))
    relaxed = {f"{start} {more}" for start, _, number in needs for more in range(int(number), 9)}
    assert sorted(released - offered - relaxed) == []
