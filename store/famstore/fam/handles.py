"""The three handles. Operations take one, so authority is checked once, where the handle is made.

`Fam` reads. `Agent` writes as one actor and comes from the identity check. `Operator` comes from the
terminal gate. Making a handle changes nothing on disk.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.fam import manifest, names, repo
from famstore.fam.manifest import Manifest
from famstore.programs import ONLY_READS
from famstore.text import listed

FORMAT_VERSION = 3
_CLOCKS_DIFFER = 60.0
_EARLIER = ("", "1", "2")
"""They are read as they are. Their releases would misread this format, so the first write shuts those out."""
Clock = Callable[[], float]


@lru_cache(maxsize=8)
def _agents_in(roster: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(
        name for name in dict.fromkeys(roster) if names.is_actor_name(name) and name != names.OPERATOR
    )


class Fam:
    """A fam's folder, and where the caller stood when it was found."""

    def __init__(
        self,
        root: Path,
        *,
        clock: Clock = time.time,
        found_by: str = "",
        checkout: repo.Checkout | None = None,
    ) -> None:
        self.root = root
        self.clock = clock
        self.found_by = found_by
        self.checkout = checkout
        self.own = root / ".famtui"
        self.staging = root / "tmp"
        self._manifest_path = root / manifest.FILE
        self._version_path = self.own / "version"
        self._manifest = ("", Manifest())

    @property
    def manifest(self) -> Manifest:
        """`fam.toml` as it is now. A damaged one raises, so nobody is let in by an empty roster."""
        stamp = files.stamp(self._manifest_path)
        if stamp != self._manifest[0]:
            try:
                self._manifest = (stamp, manifest.read(self.root))
            except Damaged as damage:
                raise Damaged(
                    f"{self._manifest_path} is damaged: {damage.cause}.", remedy="Correct it in an editor."
                ) from damage
        return self._manifest[1]

    @property
    def readable_manifest(self) -> Manifest:
        """For looking at a fam, which must work however broken it is."""
        try:
            return self.manifest
        except Damaged:
            return Manifest()

    @property
    def name(self) -> str:
        return self.readable_manifest.name or self.root.name

    @property
    def roster(self) -> tuple[str, ...]:
        """The agents named in `fam.toml`."""
        return _agents_in(self.readable_manifest.roster)

    def mailboxes(self) -> list[str]:
        """The roster, then every other folder that may be a mailbox."""
        folders = (name for name in files.subfolders(self.root) if name not in ("tmp", "tasks", "sessions"))
        return list(dict.fromkeys([*self.roster, *folders]))

    def agents(self) -> tuple[str, ...]:
        """The roster, or where there is none, everyone who has a mailbox."""
        return self.roster or tuple(
            name for name in self.mailboxes() if names.is_actor_name(name) and name != names.OPERATOR
        )

    def check_member(self, name: str) -> str:
        """Refuse a name that can neither send nor receive here."""
        roster = self.manifest.roster
        if name == names.OPERATOR or (name in roster and names.is_actor_name(name)):
            return name
        names.check_actor_name(name)
        if roster:
            known = [*roster, names.OPERATOR]
            remedy = names.suggestion(name, known, f"The fam has {listed(known, 12)}.")
            raise Refused(f"{name} is not on this fam's roster.", remedy=remedy)
        names.check_case(name, [names.OPERATOR, *files.listing(self.root)])
        return name

    def has_member(self, checkout: repo.Checkout) -> bool:
        stores = {repo.real(store) for store in self.readable_manifest.object_stores}
        return not stores.isdisjoint(checkout.object_stores)

    def why_read_only(self) -> Refused | None:
        """Why this famtui must not write here, if it must not."""
        if ONLY_READS in os.environ:
            return Refused(
                "This run only drafts a plan, and can change nothing.", remedy="Answer with the plan."
            )
        try:
            version = codec.decode_text(files.read(self._version_path) or b"").strip()
        except Damaged:
            version = "unreadable"
        if not version and not files.exists(self.root):
            return Refused(f"The fam's folder {self.root} is gone.", remedy="Put it back, then try again.")
        if version in (*_EARLIER, str(FORMAT_VERSION)):
            return None
        return Refused(
            f"This fam has format version {version[:20]}, and this famtui knows version {FORMAT_VERSION}, "
            "so it is open read-only.",
            remedy="Upgrade famtui.",
        )

    def write(self, path: Path, data: bytes, *, sync: bool = True) -> None:
        """In an agent's sandbox `.famtui/` is a mount of its own, and no rename leads in or out of it."""
        own = str(path).startswith(f"{self.own}/")
        files.write(files.inside(self.own, "tmp") if own else self.staging, path, data, sync=sync)

    def last_wrote(self, actor: str) -> Path:
        """An empty file whose mtime is when the actor last changed anything."""
        return files.inside(self.own, "presence", f"{actor}.wrote")

    @property
    def mark_path(self) -> Path:
        return files.inside(self.own, "caught-up")

    def caught_up_to(self) -> float | None:
        with suppress(ValueError):
            return value if (value := float(repo.read_line(self.mark_path))) >= 0 else None
        return None

    def is_ahead(self, ts: float) -> bool:
        """Whether only a clock that was fast could have given this time."""
        return ts >= self.clock() + _CLOCKS_DIFFER

    def relative(self, path: Path) -> str:
        return str(path.relative_to(self.root))


GRANT = object()  # held by the identity check, the gate and the stand-ins


class Writer:
    """Someone who may write. The store stamps this name on everything they do."""

    def __init__(
        self, grant: object, fam: Fam, name: str, first_write: Callable[[], None] | None = None
    ) -> None:
        if grant is not GRANT:
            raise TypeError("Get a handle from famstore.as_agent() or famstore.as_operator().")
        self._fam = fam
        self._name = name
        self._first_write = first_write
        self.has_written = False
        self._last_wrote = fam.last_wrote(name)

    @property
    def fam(self) -> Fam:
        return self._fam

    @property
    def name(self) -> str:
        return self._name

    def writable(self) -> Fam:
        """The fam, once it is certain that this version of famtui may change it."""
        if refusal := self._fam.why_read_only():
            raise refusal
        return self._fam

    def wrote(self) -> None:
        """Leave the traces of a successful write. A refused one leaves none."""
        now = self._fam.clock()
        with files.explained("write", self._last_wrote):
            if not files.exists(self._last_wrote):
                os.close(files.open_creating(self._last_wrote, os.O_WRONLY))
            os.utime(self._last_wrote, (now, now))
        if self.has_written:
            return
        if repo.read_line(version := self._fam.own / "version").strip() in _EARLIER:
            self._fam.write(version, b"%d\n" % FORMAT_VERSION)
        if self._first_write:
            self._first_write()
        self.has_written = True


class Agent(Writer):
    """Writes as one actor."""


class Operator(Writer):
    """The human: may take operator actions, and writes as `operator`."""

    def wrote(self) -> None:
        if self.fam.is_ahead(self.fam.caught_up_to() or 0):
            files.remove(self.fam.mark_path)
        super().wrote()


def stand_in_agent(fam: Fam, name: str) -> Agent:
    """For tests and the demo, which play several actors in one process."""
    return Agent(GRANT, fam, name)


def stand_in_operator(fam: Fam) -> Operator:
    """For tests and the demo's script, which have no terminal."""
    return Operator(GRANT, fam, names.OPERATOR)
