"""The open sessions in outline. With many or long ones, a summary saves reading those that have not changed."""

from msgspec import Struct

from famstore.disk import files
from famstore.disk.codec import Json
from famstore.fam import cache
from famstore.fam.handles import Fam
from famstore.sessions import session

_FEW, _SHORT = 10, 2**16


class Outline(Struct, frozen=True):
    stamp: str
    facts: Json
    """The session as JSON."""
    last_by: str


def _stamp(fam: Fam, slug: str) -> tuple[str, int]:
    """Empty if it can't be trusted yet. And the size of its files."""
    home = f"{fam.root}/sessions/{slug}"
    paths = (f"{home}/{session.LOG}", f"{home}/{session.META}", session.promotion_name(fam, slug))
    found = [each for each in map(files.status, paths) if each]
    stamp = "" if any(map(files.is_recent, found)) else " ".join(map(files.stamp_of, found))
    return stamp, sum(each.st_size for each in found)


def _outline(fam: Fam, slug: str, stamp: str) -> Outline:
    whole = session.Follower(fam, slug).read()
    return Outline(stamp, whole.as_json(), whole.entries[-1].actor if whole.entries else "")


def of_open(fam: Fam) -> list[Outline]:
    stamps = {slug: _stamp(fam, slug) for slug in session.slugs(fam) if not session.is_archived(fam, slug)}
    summary = cache.summary(fam, "outlines", dict[str, Outline])
    is_much = len(stamps) > _FEW or sum(size for _, size in stamps.values()) > _SHORT
    kept: dict[str, Outline] = (is_much and summary.read()) or {}
    found = {
        slug: kept[slug]
        if stamp and slug in kept and kept[slug].stamp == stamp
        else _outline(fam, slug, stamp)
        for slug, (stamp, _) in stamps.items()
    }
    if is_much and found != kept:
        summary.write(found)
    return list(found.values())
