"""Starting a session and appending to it. An append never reads the log.

The tombstone is checked under the log's lock, which archiving also takes, so no entry lands after it.
"""

from contextlib import suppress

import msgspec

from famstore.disk import codec, files, jsonl, locks
from famstore.drift import alerts, dangers
from famstore.errors import Refused
from famstore.fam import journal, names, records
from famstore.fam.handles import Agent, Fam, Writer
from famstore.mail import addressing, outbox, sending
from famstore.sessions import session
from famstore.sessions.log import CLOSEOUT, KINDS, Entry, Handoff, as_entry, kind_of
from famstore.sessions.session import LOG, META, Session
from famstore.text import headline


def start(writer: Writer, slug: str, participants: addressing.Names = "@all", opening: str = "") -> Session:
    """Start a session, with a first entry if there is an `opening`, and tell the participants."""
    fam = writer.writable()
    home = session.folder(fam, names.check_name(slug, "session"))
    members = addressing.expand(fam, participants)
    if writer.name not in (*members, names.OPERATOR):
        members.insert(0, writer.name)
    first = _entry(writer, opening, None, None) if opening.strip() else None
    meta = {"slug": slug, "participants": members, "created_by": writer.name, "created_at": fam.clock()}
    files.make_folder(home.parent)
    with locks.locked(home.parent):
        names.check_case(slug, session.slugs(fam))
        if files.exists(home):
            raise Refused(f"Session {slug} already exists.", remedy="Append to it, or choose another name.")
        with files.staged_folder(fam.staging, home) as staging:
            files.create(staging / META, records.file_bytes(meta))
            files.create(staging / LOG, codec.encode(first.stored) + b"\n" if first else b"")
    journal.record(writer, "start", "session", slug, summary=_gist(opening))
    with suppress(Refused), jsonl.appending(home / LOG):
        _tell(writer, slug, first, f"{writer.name} started session {slug}")
    _watch(writer, opening)
    return session.load(fam, slug)


def _entry(writer: Writer, body: str, kind: str | None, handoff: Handoff | None) -> Entry:
    if not body.strip():
        raise Refused("The entry is empty.", remedy="Give it some text.")
    if kind not in (None, *KINDS):
        raise Refused(f"{kind!r} is not a kind of entry.", remedy="Use note, decision or closeout.")
    parts = msgspec.structs.asdict(handoff) if handoff else None
    if blank := [key for key, value in (parts or {}).items() if not value.strip()]:
        raise Refused(
            f"The handoff has no {' and no '.join(blank)}.",
            remedy="Give a task, a context and a deliverable.",
        )
    codec.check_value([body, parts] if parts else body, "entry")
    now = writer.fam.clock()
    fields = {"id": records.new_id(now), "actor": writer.name, "ts": now, "body": body}
    kind = kind or kind_of(fields)
    return as_entry(records.changed(fields, {"handoff": parts, "kind": kind}))


def _check_open(fam: Fam, slug: str) -> None:
    if session.is_archived(fam, slug):
        raise Refused(f"Session {slug} is archived.", remedy="Start a new session.")


def append(
    writer: Writer, slug: str, body: str, *, kind: str | None = None, handoff: Handoff | None = None
) -> Entry:
    """Add an entry, and tell the other participants. After the first closeout only a handoff tells them."""
    fam = writer.writable()
    home = session.check_exists(fam, slug)
    _entry(writer, body, kind, handoff)
    _check_open(fam, slug)
    outbox.finish(fam)
    with jsonl.appending(home / LOG) as log:
        _check_open(fam, slug)
        entry = _entry(writer, body, kind, handoff)  # stamped under the lock, so times rise down the log
        log.append(entry.stored)
        journal.record(writer, "append", "session", slug, summary=_gist(body), entry=entry.kind)
        with suppress(Refused):
            _tell(writer, slug, entry, f"{writer.name} wrote in session {slug}")
    _watch(writer, body)
    return entry


def _gist(body: str, limit: int = 200) -> str:
    """For the journal and for notices, which must not spread a secret that an entry let slip."""
    return headline(dangers.masked(body[:4000]), limit)


def _watch(writer: Writer, body: str) -> None:
    if isinstance(writer, Agent):
        with suppress(Refused):  # advice never blocks
            alerts.watch(writer, body, "session entry")


def _tell(writer: Writer, slug: str, entry: Entry | None, news: str) -> None:
    fam = writer.fam
    closing = fam.own / "notices" / "closing" / slug  # spares each append a search of the log for a closeout
    if not files.exists(closing) or (entry and entry.handoff):
        text = f"{news}: {_gist(entry.body, 120)}" if entry else news
        participants = session.read_meta(fam, slug).participants
        sending.notify(writer, participants, "session", {"text": text, "session": slug}, once_per=slug)
    if entry and entry.kind == CLOSEOUT:
        fam.write(closing, b"", sync=False)
