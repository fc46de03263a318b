"""Reading a session: its log of entries, and the state that follows from the files beside it."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files
from famstore.errors import Damaged, NotFound
from famstore.fam import names
from famstore.fam.folding import Folded
from famstore.fam.handles import Fam
from famstore.fam.records import Time, in_seconds
from famstore.lazy import cached_property
from famstore.sessions.log import DamagedLine, Entry, Log, longer

LOG, META, TOMBSTONE, MINUTES = "session.jsonl", "meta.json", "ARCHIVED", "minutes.md"
ACTIVE, READY, PROMOTED, ARCHIVED = "active", "ready_to_close", "promoted", "archived"
_LONG = 2**19  # its summary is as large as the log, so few sessions should have one


class Meta(Struct, frozen=True):
    participants: tuple[str, ...] = ()
    created_by: str = ""
    created_at: Time = 0


class Promotion(Struct, frozen=True):
    commit: str
    path: str
    at: Time
    log_size: int


class Session(Struct, frozen=True, kw_only=True, dict=True):
    slug: str
    meta: Meta
    archived: bool
    promotion: Promotion | None
    log: Log = Log()
    log_size: int = 0
    problems: dict[str, str] = {}
    """What is wrong with a whole file, by its name."""

    @cached_property
    def entries(self) -> Sequence[Entry]:
        return self.log.entries()

    @cached_property
    def items(self) -> Sequence[Entry | DamagedLine]:
        return self.log.items() if self.log.damaged else self.entries

    @property
    def closeout(self) -> int | None:
        """The index in `entries` of the latest one."""
        return self.log.closeouts[-1] if self.log.closeouts else None

    @property
    def is_promoted(self) -> bool:
        return self.promotion is not None and self.promotion.log_size == self.log_size

    @property
    def state(self) -> str:
        if self.archived:
            return ARCHIVED
        if self.is_promoted:
            return PROMOTED
        return ACTIVE if self.closeout is None else READY

    @property
    def since_closeout(self) -> int:
        return 0 if self.closeout is None else len(self.entries) - self.closeout - 1

    @property
    def last_activity(self) -> float:
        return self.entries[-1].ts if self.entries else self.meta.created_at

    @property
    def damaged_lines(self) -> list[DamagedLine]:
        return [line for _, line in self.log.damaged]

    def as_json(self) -> codec.Json:
        return {
            "slug": self.slug,
            "state": self.state,
            "participants": self.meta.participants,
            "created_by": self.meta.created_by,
            "created_at": self.meta.created_at,
            "entries": len(self.entries),
            "since_closeout": self.since_closeout,
            "damaged_lines": len(self.damaged_lines),
            "problems": self.problems,
            "last_activity": self.last_activity,
        }

    def open_handoffs(self) -> list[Entry]:
        """Handoffs after which nobody else wrote."""
        return [self.entries[index] for index in self.log.handoffs]

    def silent_participants(self) -> list[str]:
        return [name for name in self.meta.participants if name not in self.log.authors]


def folder(fam: Fam, slug: str) -> Path:
    return files.inside(fam.root, "sessions", slug)


def promotion_name(fam: Fam, slug: str) -> str:
    return f"{fam.own}/promoted/{slug}.json"


def promotion_path(fam: Fam, slug: str) -> Path:
    return Path(promotion_name(fam, slug))


def is_archived(fam: Fam, slug: str) -> bool:
    return files.exists(f"{fam.root}/sessions/{slug}/{TOMBSTONE}")


def written_at(fam: Fam, slug: str) -> float:
    found = files.status(f"{fam.root}/sessions/{slug}/{LOG}")
    return found.st_mtime if found else 0


def slugs(fam: Fam) -> list[str]:
    return files.subfolders(fam.root / "sessions")


def check_exists(fam: Fam, slug: str) -> Path:
    if names.is_name(slug) and folder(fam, slug).is_dir():
        return folder(fam, slug)
    if slug in slugs(fam):  # another program gave it a name that famtui wouldn't
        return folder(fam, slug)
    remedy = names.suggestion(slug, slugs(fam), "`famtui session list` shows those there are.")
    raise NotFound(f"There is no session {slug[:70]}.", remedy=remedy)


def read_meta(fam: Fam, slug: str) -> Meta:
    data = files.read(folder(fam, slug) / META)
    return Meta() if data is None else codec.shaped(in_seconds(codec.decode_object(data)), Meta)


class Follower:
    """Reads one session again and again, parsing only the lines that are new."""

    def __init__(self, fam: Fam, slug: str) -> None:
        self._fam = fam
        self._slug = slug
        home = folder(fam, slug)
        self._log = Folded(fam, home / LOG, Log, longer, long=_LONG)
        self._last = Log()
        self._others = [str(path) for path in (home / META, home / TOMBSTONE, promotion_path(fam, slug))]
        self._stamps: list[str] = []
        self._session: Session | None = None

    def read(self) -> Session:
        stamps = [files.stamp(path) for path in self._others]
        if self._session is None or stamps != self._stamps or self._log.changed():
            self._stamps, self._session = stamps, self._read(archived=bool(stamps[1]))
        return self._session

    def _read(self, archived: bool) -> Session:
        problems, meta = {}, Meta()
        try:
            meta = read_meta(self._fam, self._slug)
        except Damaged as damage:
            problems[META] = damage.cause
        # Without its record a session is promoted again, which changes nothing.
        promotion = codec.load(self._others[2], Promotion)
        try:
            self._last = self._log.read()
        except Damaged as damage:
            problems[LOG] = damage.cause
        return Session(
            slug=self._slug,
            meta=meta,
            archived=archived,
            promotion=promotion,
            log=self._last,
            log_size=self._log.size,
            problems=problems,
        )


def load(fam: Fam, slug: str) -> Session:
    """A session with its whole log."""
    check_exists(fam, slug)
    session = Follower(fam, slug).read()
    if cause := session.problems.get(LOG):
        raise Damaged(f"The log of session {slug} is damaged: {cause}.")
    return session


def select(session: Session, author: str | None, since_ts: float | None, limit: int | None) -> list[Entry]:
    later = reversed(session.log.since(since_ts) if since_ts else session.entries)
    theirs = (entry for entry in later if author in (None, "", entry.actor))
    return list(islice(theirs, min(limit, len(session.entries)) if limit and limit > 0 else None))[::-1]


def read(
    fam: Fam, slug: str, *, author: str | None = None, since_ts: float | None = None, limit: int | None = None
) -> list[Entry]:
    """Entries in order: those by `author`, later than `since_ts`, and of those the last `limit`."""
    return select(load(fam, slug), author, since_ts, limit)
