"""All that a release offered is still offered, and needs no more than it did."""

from pathlib import Path

from support.interface import offered


def released():
    for line in Path(__file__).with_name("released.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            subject, names = line.split(":")
            yield subject, names.split()


def test_the_released_interface_is_kept(tmp_path):
    present, broken = offered(tmp_path), []
    for subject, names in released():
        if subject not in present:
            broken.append(f"{subject} is gone")
            continue
        kept = {name.removesuffix("!") for name in present[subject]}
        broken += [f"{subject} lacks {name}" for name in names if name.removesuffix("!") not in kept]
        broken += [
            f"{subject} needs {name}" for name in present[subject] if name[-1] == "!" and name not in names
        ]
    assert broken == []
