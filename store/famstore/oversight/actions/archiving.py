"""Archiving a session, so that it refuses further entries, and reopening it. The log itself is never changed."""

from collections.abc import Sequence
from contextlib import suppress

from famstore.disk import files, jsonl
from famstore.errors import Refused
from famstore.fam.handles import Fam, Operator
from famstore.mail import delivery, message, sending
from famstore.oversight.actions.outcomes import Outcome, Preview, Report, for_each
from famstore.oversight.actions.undo import Batch, Undoable
from famstore.sessions import session
from famstore.sessions.session import LOG, TOMBSTONE, Session
from famstore.text import count

ARRIVED = "A new entry arrived since the preview. This one includes it."


class Grew(Refused):
    """The log is longer than it was in the preview."""


def check_unchanged(fam: Fam, seen: Session) -> None:
    found = files.status(session.folder(fam, seen.slug) / LOG)
    if (found.st_size if found else 0) != seen.log_size:
        raise Grew(f"A new entry arrived in {seen.slug}, so it is still open.", remedy="Try again.")


def _take_back_notices(fam: Fam, seen: Session) -> None:
    """An unread one would wake its agent, or be a row, for a session that takes no more entries."""
    for actor in set(seen.meta.participants).intersection(fam.mailboxes()):
        with delivery.mailbox_lock(fam, actor):
            for one in message.readable(fam, actor, message.NEW):
                if (one.type, one.payload.get("session")) == (f"session:{sending.NOTICE}", seen.slug):
                    delivery.retire(fam, one, {"status": "overtaken"})


def archive_one(operator: Operator, seen: Session, action: str, batch: Batch, caveat: str = "") -> str:
    fam = operator.fam
    home = session.folder(fam, seen.slug)
    with jsonl.appending(home / LOG):  # appends check for the tombstone under this lock
        check_unchanged(fam, seen)
        undoable = Undoable(operator, batch, home / TOMBSTONE, home / TOMBSTONE)
        fam.write(home / TOMBSTONE, b"")
    undoable.record(action, ("session", seen.slug, "", seen.slug), caveat=caveat)
    with suppress(Refused):
        _take_back_notices(fam, seen)
    return f"Archived {seen.slug}."


def archive(operator: Operator, slugs: Sequence[str], news: Sequence[str] = ()) -> Outcome:
    """Archiving a session whose minutes are not in the repo asks first."""
    fam = operator.writable()
    sessions = [session.load(fam, slug) for slug in slugs]
    if archived := [seen.slug for seen in sessions if seen.archived]:
        raise Refused(f"Session {archived[0]} is already archived.")

    def proceed() -> Outcome:
        batch = Batch()
        operator.writable()
        try:
            return batch.checked(
                for_each(sessions, lambda seen: archive_one(operator, seen, "archive", batch), "Archived")
            )
        except Grew:
            return archive(operator, slugs, [ARRIVED])

    unpromoted = [
        f"The minutes of {seen.slug} are not in the repo." for seen in sessions if not seen.is_promoted
    ]
    if not unpromoted:
        return proceed()
    title = f"Archive {slugs[0] if len(slugs) == 1 else count(len(slugs), 'session')}?"
    lines = ("An archived session refuses further entries. Its log stays in the fam.",)
    return Preview(title, "Archive", lines, proceed, (*news, *unpromoted))


def reopen(operator: Operator, slugs: Sequence[str]) -> Report:
    fam, batch = operator.writable(), Batch()

    def reopen_one(slug: str) -> str:
        tombstone = session.check_exists(fam, slug) / TOMBSTONE
        if not files.exists(tombstone):
            raise Refused(f"Session {slug} is not archived.")
        undoable = Undoable(operator, batch, tombstone, tombstone)
        files.remove(tombstone)
        undoable.record("reopen", ("session", slug, "", slug))
        return f"Reopened {slug}."

    return batch.checked(for_each(slugs, reopen_one, "Reopened"))
