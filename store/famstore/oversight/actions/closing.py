"""Closing a session: compact it to minutes, promote them to the repo, archive it.

What is committed is what the operator previewed: if an entry arrives in between, they are asked again.
If the commit fails, nothing is archived. The log itself is never changed.
"""

from collections.abc import Sequence
from contextlib import suppress

from famstore.checks import claims
from famstore.checks.claims import Claim
from famstore.disk import codec, files, jsonl
from famstore.errors import Refused
from famstore.fam import journal, registry
from famstore.fam.handles import Fam, Operator
from famstore.notes import recall
from famstore.oversight.actions.outcomes import Outcome, Preview, Report, for_each
from famstore.oversight.actions.undo import Batch, Undoable
from famstore.sessions import decisions, minutes, promotion, session
from famstore.sessions.decisions import minutes_path
from famstore.sessions.session import LOG, MINUTES, TOMBSTONE, Promotion, Session
from famstore.text import count, from_home, headline, listed, one_line, short

_ARRIVED = "A new entry arrived since the preview. This one includes it."


class _Grew(Refused):
    """The log is longer than it was in the preview."""


def _entries(seen: Session) -> str:
    return count(len(seen.entries), "entry", "entries")


def compact(operator: Operator, slugs: Sequence[str]) -> Report:
    fam = operator.writable()

    def compact_one(slug: str) -> str:
        seen = session.load(fam, slug)
        fam.write(session.folder(fam, slug) / MINUTES, minutes.render(seen).encode())
        journal.record(operator, "compact", "session", slug, summary=slug)
        return f"Compacted {_entries(seen)} to sessions/{slug}/{MINUTES}."

    return for_each(slugs, compact_one, "Compacted", undoable=False)


def loose_ends(seen: Session, claimed: Sequence[Claim]) -> list[str]:
    ends = ["Nobody wrote a closeout."] if seen.closeout is None else []
    if seen.since_closeout:
        ends.append(f"{count(seen.since_closeout, 'entry', 'entries')} came after the closeout.")
    for entry in seen.open_handoffs():
        if entry.handoff:
            ends.append(f"Nobody followed up {entry.actor}'s handoff: {one_line(entry.handoff.task, 100)}")
    if silent := seen.silent_participants():
        ends.append(f"{listed(silent)} never wrote.")
    doubtful = [claim for claim in claimed if claim.state != claims.HELD]
    for claim in claims.cited_in((entry.body for entry in seen.entries), doubtful) if doubtful else ():
        ends.append(f"The cited claim {short(claim.id)} is {claim.state}: {claim.summary}")
    if seen.damaged_lines:
        ends.append(f"The log has {count(len(seen.damaged_lines), 'damaged line')}, marked in the minutes.")
    return ends


def promote(operator: Operator, slugs: Sequence[str], picked: Sequence[int] = ()) -> Preview:
    """`picked` are the positions of the decisions that also become files of their own."""
    return _preview(operator, slugs, picked, archive=False)


def close(operator: Operator, slugs: Sequence[str], picked: Sequence[int] = ()) -> Preview:
    return _preview(operator, slugs, picked, archive=True)


def _preview(
    operator: Operator,
    slugs: Sequence[str],
    preset: Sequence[int],
    *,
    archive: bool,
    news: Sequence[str] = (),
) -> Preview:
    fam = operator.writable()
    sessions = [session.load(fam, slug) for slug in slugs]
    if archive and (closed := [seen.slug for seen in sessions if seen.archived and seen.is_promoted]):
        raise Refused(f"Session {closed[0]} is already closed.")
    checkout = registry.operator_checkout(fam)
    branch = promotion.branch_to_commit_on(checkout)
    texts = {seen.slug: minutes.render(seen) for seen in sessions}
    promotion.check_free(checkout, {minutes_path(slug): text.encode() for slug, text in texts.items()})
    verb, one = "Close" if archive else "Promote", len(sessions) == 1

    decided = [(seen, entry) for seen in sessions for entry in decisions.of(seen)]

    def finish(seen: Session, batch: Batch, picked: Sequence[int]) -> str:
        slug, path = seen.slug, minutes_path(seen.slug)
        _check_unchanged(fam, seen)
        subject = f"Add the minutes of session {slug}"
        data = texts[slug].encode()
        extras = dict(decisions.as_file(*decided[index]) for index in picked if decided[index][0] is seen)
        contents = {path: data} | {name: text.encode() for name, text in extras.items()}
        # Staged first, so a store that can't be written refuses before the repo has changed.
        with files.staged(fam.staging, data) as ready:
            commit = promotion.commit(checkout, contents, subject)
            files.move(ready, session.folder(fam, slug) / MINUTES)
        record = Promotion(commit, path, fam.clock(), seen.log_size)
        fam.write(session.promotion_path(fam, slug), codec.encode(record))
        with suppress(Refused):  # the commit is made, whatever becomes of the notes
            recall.learn_decisions(operator, seen)
        journal.record(operator, "promote", "session", slug, summary=slug, commit=commit)
        if archive and not (seen.archived and session.is_archived(fam, slug)):
            _archive(
                operator, seen, "close", batch, f"The session is open again; commit {short(commit)} stays."
            )
        also = f" and {count(len(extras), 'decision')}" if extras else ""
        return f"{verb}d {slug}: the minutes{also} are in commit {short(commit)} on {branch}."

    def proceed(picked: Sequence[int] = preset) -> Outcome:
        batch = Batch()
        operator.writable()
        if not all(0 <= index < len(decided) for index in picked):
            raise Refused(
                f"There {'is' if len(decided) == 1 else 'are'} {count(len(decided), 'decision')} to pick from."
            )
        try:
            for seen in sessions:
                _check_unchanged(fam, seen)
            undoable = archive and not all(seen.archived for seen in sessions)
            return batch.checked(
                for_each(sessions, lambda seen: finish(seen, batch, picked), f"{verb}d", undoable=undoable)
            )
        except _Grew:
            return _preview(operator, slugs, picked, archive=archive, news=[_ARRIVED])

    lines = [f"Commits only this on {branch} in {from_home(checkout.top)}:"]
    lines += (f"  {minutes_path(seen.slug)} ({_entries(seen)})" for seen in sessions)
    if decided:
        lines.append(f"  and a file in {decisions.FOLDER}/ for each decision that you pick")
    if archive:
        lines.append(f"Then archives the {'session' if one else 'sessions'}, which refuses further entries.")
    claimed = claims.every(fam)
    ends = [end if one else f"{seen.slug}: {end}" for seen in sessions for end in loose_ends(seen, claimed)]
    title = f"{verb} {slugs[0] if one else count(len(slugs), 'session')}?"
    options = tuple(headline(entry.body) for _, entry in decided)
    go = "Commit and archive" if archive else "Commit"
    return Preview(
        title, go, tuple(lines), proceed, (*news, *ends), "\n".join(texts.values()), options, tuple(preset)
    )


def _check_unchanged(fam: Fam, seen: Session) -> None:
    found = files.status(session.folder(fam, seen.slug) / LOG)
    if (found.st_size if found else 0) != seen.log_size:
        raise _Grew(f"A new entry arrived in {seen.slug}, so it is still open.", remedy="Try again.")


def _archive(operator: Operator, seen: Session, action: str, batch: Batch, caveat: str = "") -> str:
    fam = operator.fam
    home = session.folder(fam, seen.slug)
    with jsonl.appending(home / LOG):  # appends check for the tombstone under this lock
        _check_unchanged(fam, seen)
        undoable = Undoable(operator, batch, home / TOMBSTONE, home / TOMBSTONE)
        fam.write(home / TOMBSTONE, b"")
    undoable.record(action, ("session", seen.slug, "", seen.slug), caveat=caveat)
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
                for_each(sessions, lambda seen: _archive(operator, seen, "archive", batch), "Archived")
            )
        except _Grew:
            return archive(operator, slugs, [_ARRIVED])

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
