"""A change's files, as its base and its commit have them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from famstore import git

MOST_BYTES = 32 * 2**20
_ABSENT = "000000"


class Version(NamedTuple):
    mode: str
    blob: str

    @property
    def is_there(self) -> bool:
        return self.mode != _ABSENT

    @property
    def is_a_file(self) -> bool:
        return self.mode.startswith("100")


class Changed(NamedTuple):
    path: str
    before: Version
    after: Version


def changed(top: Path, base: str, commit: str) -> list[Changed]:
    fields = git.fields(top, *git.DIFF, "--raw", "-z", "--no-abbrev", "--no-renames", base, commit, "--")
    return [
        Changed(path, Version(old_mode, old), Version(new_mode, new))
        for about, path in zip(fields[::2], fields[1::2], strict=True)
        for old_mode, new_mode, old, new, _ in [about[1:].split()]
    ]


def sizes(top: Path, blobs: Iterable[str]) -> dict[str, int]:
    feed = "".join(f"{blob}\n" for blob in dict.fromkeys(blobs))
    lines = git.run(top, "cat-file", "--batch-check", feed=feed).splitlines() if feed else ()
    return {words[0]: int(words[2]) for words in map(str.split, lines) if words[1] == "blob"}


def _read(top: Path, blobs: Sequence[str]) -> Iterator[bytes]:
    feed = "".join(f"{blob}\n" for blob in blobs)
    data, start = os.fsencode(git.run(top, "cat-file", "--batch", feed=feed)) if blobs else b"", 0
    for _ in blobs:
        end = data.index(b"\n", start) + 1
        start = end + int(data[start:end].split()[2]) + 1
        yield data[end : start - 1]


def contents(top: Path, blobs: Iterable[str], known: dict[str, int]) -> Iterator[bytes]:
    """In order, and a few at a time. One that is not among the `known` sizes, or is past the limit, is empty."""
    batches, size = [list[str]()], 0
    for blob in blobs:
        if (size := size + known.get(blob, 0)) > MOST_BYTES:
            batches.append([])
            size = known.get(blob, 0)
        batches[-1].append(blob)
    for batch in batches:
        wanted = [blob for blob in dict.fromkeys(batch) if 0 < known.get(blob, 0) <= MOST_BYTES]
        found = dict(zip(wanted, _read(top, wanted), strict=True))
        yield from (found.get(blob, b"") for blob in batch)
