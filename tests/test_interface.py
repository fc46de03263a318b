"""All that a release offered is still offered. Lines are added to released.txt, and never changed or removed."""

from pathlib import Path

from support.interface import facts


def test_the_released_interface_is_kept(tmp_path):
    released = set(Path(__file__).with_name("released.txt").read_text().splitlines())
    assert sorted(released - facts(tmp_path)) == []
