"""What a look at a fam finds wrong with its files. Nothing that can't be read is skipped silently."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import manifest
from famstore.fam.handles import Fam
from famstore.fam.names import is_actor_name
from famstore.fam.records import first_name_at
from famstore.mail import outbox
from famstore.oversight import dismissals
from famstore.oversight.snapshot import strays
from famstore.oversight.snapshot.state import Damage, Stranded
from famstore.text import listed, one_line

T = TypeVar("T")

_SEND_GRACE = 10.0


class DamageList:
    def __init__(self, fam: Fam) -> None:
        self.fam = fam
        self.found: list[Damage] = []

    def at(self, path: Path, cause: str, actor: str = "", line: int = 0) -> Damage:
        found = files.status(path)
        since = min(found.st_mtime, self.fam.clock()) if found else 0
        return Damage(self.fam.relative(path), cause, since, actor, line, files.stamp(path))

    def add(self, path: Path, cause: str, actor: str = "", line: int = 0) -> None:
        self.found.append(self.at(path, cause, actor, line))

    def add_log(self, path: Path, cause: str, line: int) -> None:
        """A log is never changed, so the operator can only accept its damage."""
        if not files.exists(dismissals.in_place(self.fam, self.fam.relative(path), cause)):
            self.add(path, cause, line=line)

    def guarded(self, path: Path, read: Callable[[], T], otherwise: T) -> T:
        """What can't be read becomes damage, and the rest of the fam is still shown."""
        try:
            return read()
        except Refused as refusal:
            reason = refusal.__cause__
            if isinstance(reason, OSError):
                self.add(path, f"it can't be read ({reason.strerror})")
            else:
                self.add(path, reason.cause if isinstance(reason, Refused) else refusal.cause)
            return otherwise

    def check_room(self) -> None:
        """A loop can't write that the disk is full, so it is asked of the disk."""
        with suppress(OSError):
            disk = os.statvfs(self.fam.root)
            if disk.f_blocks and not (disk.f_bfree if os.geteuid() == 0 else disk.f_bavail):
                self.add(self.fam.root, "the disk is full, so no mail can be sent or taken")

    def check_manifest(self) -> None:
        path = self.fam.root / manifest.FILE
        roster: tuple[str, ...] = self.guarded(path, lambda: self.fam.manifest.roster, ())
        if invalid := [repr(one_line(name, 70)) for name in roster if not is_actor_name(name)]:
            self.add(path, f"its roster has {listed(invalid)}, which no agent can be called")

    def check_outbox(self, now: float) -> None:
        """A send passes through the outbox in an instant. What stays there has reached nobody's inbox."""
        batches: dict[str, Path] = self.guarded(self.fam.staging, partial(outbox.committed, self.fam), {})
        for batch in (path for name, path in batches.items() if name < first_name_at(now - _SEND_GRACE)):
            waiting: list[str] = self.guarded(batch, partial(files.names, batch), [])
            for actor in waiting:
                cause = f"it was sent but has not reached {actor}'s inbox; the next write tries again"
                self.add(batch / actor, cause, actor)

    def check_staging(self, now: float) -> tuple[Stranded, ...]:
        """The tasks left in `tmp/`. Anything else that stays there is damage."""
        stranded = []
        names: list[str] = self.guarded(self.fam.staging, partial(files.listing, self.fam.staging), [])
        for name in sorted(n for n in names if n.endswith(".tmp") or not files.is_litter(n)):
            left = self.at(self.fam.staging / name, "")
            if not 0 < left.since < now - _SEND_GRACE:  # a younger one is still being written
                continue
            try:
                stranded.append(Stranded(left.path, strays.staged_task(self.fam, name), left.since))
            except Refused as problem:
                self.found.append(replace(left, cause=problem.cause))
        return tuple(stranded)
