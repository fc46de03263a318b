"""What the operator has just seen to, and when. Waiting is counted from then, so their own actions make no rows.

Each is an empty file, whose name has the digest of what was handled and the time.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from famstore.disk import files
from famstore.errors import Refused
from famstore.fam.handles import Fam
from famstore.oversight.dismissals import digest

_KEPT = 7 * 86400


def folder(fam: Fam) -> Path:
    return fam.own / "handled"


def times(names: Iterable[str]) -> dict[str, float]:
    parts = (name.partition("-") for name in sorted(names))
    return {what: int(when) / 1000 for what, _, when in parts if when.isascii() and when.isdigit()}


def note(fam: Fam, *keys: str) -> None:
    """A key is an item's id, an agent's name for its worktree, or a finding's fingerprint."""
    with suppress(Refused):  # the action itself has been done
        now, names = fam.clock(), files.names(folder(fam))
        for name in (name for name in names if min(times([name]).values(), default=now) < now - _KEPT):
            files.remove(folder(fam) / name)
        for key in keys:
            fam.write(folder(fam) / f"{digest(key)}-{int(now * 1000) + 1}", b"", sync=False)
