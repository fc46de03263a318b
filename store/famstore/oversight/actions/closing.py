"""Closing a session: compact it to minutes, promote them to the repo, archive it.

What is committed is what the operator previewed: if an entry arrives in between, they are asked again.
If the commit fails, nothing is archived. The log itself is never changed.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import fastforward, messages, sideclone
from famstore.checks import claims
from famstore.disk import codec, files
from famstore.errors import Refused
from famstore.execution import NO_UI, UiCallbacks
from famstore.fam import journal, registry
from famstore.fam.handles import Fam, Operator
from famstore.oversight.actions.archiving import ARRIVED, Grew, archive_one, check_unchanged
from famstore.oversight.actions.outcomes import Outcome, Preview, Report, for_each
from famstore.oversight.actions.undo import Batch
from famstore.oversight.reports.loose_ends import loose_ends
from famstore.oversight.reports.terms import TERMS
from famstore.sessions import decisions, minutes, promotion, session
from famstore.sessions.session import MINUTES, Promotion, Session
from famstore.text import count, from_home, headline, listed, short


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


class _Minutes(NamedTuple):
    """What would be committed for one session."""

    session: Session
    path: str
    text: str
    decisions: list[tuple[str, str]]
    """Each one's path and text, in case it is picked."""


class _Terms(NamedTuple):
    archive: bool
    picked: Sequence[int]
    message: str | None
    callbacks: UiCallbacks


def promote(
    operator: Operator,
    slugs: Sequence[str],
    picked: Sequence[int] = (),
    message: str | None = None,
    *,
    callbacks: UiCallbacks = NO_UI,
) -> Preview:
    """`picked` are the positions of the decisions that also become files of their own."""
    return _preview(operator, slugs, _Terms(False, picked, message, callbacks))


def close(
    operator: Operator,
    slugs: Sequence[str],
    picked: Sequence[int] = (),
    message: str | None = None,
    *,
    callbacks: UiCallbacks = NO_UI,
) -> Preview:
    return _preview(operator, slugs, _Terms(True, picked, message, callbacks))


def _minutes(fam: Fam, tip: fastforward.Tip, seen: Session) -> _Minutes:
    text = messages.without_local_paths(fam, minutes.render(seen))
    path = promotion.place(tip, seen, text)
    decided = (replace(each, body=messages.publishable(fam, each.body)) for each in decisions.of(seen))
    folder = promotion.as_the_repo_spells(tip, decisions.FOLDER)
    return _Minutes(seen, path, text, [decisions.as_file(seen, each, path, folder) for each in decided])


def _commit(
    operator: Operator, one: _Minutes, extras: dict[str, str], terms: _Terms, branch: str
) -> tuple[str, list[str]]:
    """Gives the commit that holds the minutes, and what the operator should know."""
    fam, seen = operator.fam, one.session
    tip = fastforward.tip_of(registry.operator_checkout(fam))
    if tip.branch != branch:
        raise Refused(f"Your checkout has left {branch} since the preview.", remedy="Look at it again.")
    contents = {path: text.encode() for path, text in ({one.path: one.text} | extras).items()}
    message, notes = terms.message or messages.for_minutes(tip.checkout.top, seen.slug), []
    # Staged first, so a store that can't be written refuses before the repo has changed.
    with (
        files.staged(fam.staging, contents[one.path]) as ready,
        sideclone.of(fam, tip, terms.callbacks) as side,
    ):
        if (commit := side.commit(contents, message)) == tip.commit:
            commit = git.run(tip.checkout.top, "rev-list", "--max-count=1", commit, *git.literal(*contents))
        else:
            check_unchanged(fam, seen)
            side.land(commit)
            more = set(git.changed_paths(tip.checkout.top, tip.commit, commit)) - set(contents)
            notes = [f"A hook also changed {listed(sorted(more))}."] if more else []
            notes += side.follow_up("post-commit")
        files.move(ready, session.folder(fam, seen.slug) / MINUTES)
    record = Promotion(commit, one.path, fam.clock(), seen.log_size)
    fam.write(session.promotion_path(fam, seen.slug), codec.encode(record))
    with suppress(Refused):  # the commit is made, whatever becomes of the notes
        from famstore.notes import recall

        recall.learn_decisions(operator, seen)
    journal.record(operator, "promote", "session", seen.slug, summary=seen.slug, commit=commit)
    return commit, notes


def _preview(operator: Operator, slugs: Sequence[str], terms: _Terms, news: Sequence[str] = ()) -> Preview:
    fam, archive = operator.writable(), terms.archive
    sessions = [session.load(fam, slug) for slug in slugs]
    if archive and (closed := [seen.slug for seen in sessions if seen.archived and seen.is_promoted]):
        raise Refused(f"Session {closed[0]} is already closed.")
    terms = terms if terms.message is None else terms._replace(message=messages.checked(terms.message))
    tip = fastforward.tip_of(registry.operator_checkout(fam))
    top, planned = tip.checkout.top, [_minutes(fam, tip, seen) for seen in sessions]
    fastforward.check_room(
        tip.checkout,
        [each.path for each in planned if git.blob(top, tip.commit, each.path) != each.text.encode()],
    )
    verb, one = "Close" if archive else "Promote", len(sessions) == 1
    decided = [(each, file) for each in planned for file in each.decisions]

    def finish(each: _Minutes, batch: Batch, picked: Sequence[int]) -> str:
        seen = each.session
        extras = dict(decided[index][1] for index in picked if decided[index][0] is each)
        commit, notes = _commit(operator, each, extras, terms, tip.branch)
        if archive and not (seen.archived and session.is_archived(fam, seen.slug)):
            archive_one(
                operator, seen, "close", batch, f"The session is open again; commit {short(commit)} stays."
            )
        also = f" and {count(len(extras), 'decision')}" if extras else ""
        return " ".join(
            [f"{verb}d {seen.slug}: the minutes{also} are in commit {short(commit)} on {tip.branch}.", *notes]
        )

    def proceed(picked: Sequence[int] = terms.picked) -> Outcome:
        batch = Batch()
        operator.writable()
        if not all(0 <= index < len(decided) for index in picked):
            raise Refused(
                f"There {'is' if len(decided) == 1 else 'are'} {count(len(decided), 'decision')} to pick from."
            )
        try:
            for seen in sessions:
                check_unchanged(fam, seen)
            undoable = archive and not all(seen.archived for seen in sessions)
            done = for_each(planned, lambda each: finish(each, batch, picked), f"{verb}d", undoable=undoable)
            return batch.checked(done)
        except Grew:
            return _preview(operator, slugs, terms._replace(picked=picked), [ARRIVED])

    lines = [f"Commits only this on {tip.branch} in {from_home(top)}:"]
    lines += (f"  {each.path} ({_entries(each.session)})" for each in planned)
    if decided:
        lines.append(f"  and a file in {decisions.FOLDER}/ for each decision that you pick")
    if not archive:
        lines.append(TERMS["promote"])
    else:
        lines.append(f"Then archives the {'session' if one else 'sessions'}, which refuses further entries.")
    claimed, warnings = claims.doubtful(fam), list(news)
    for each in planned:
        contents = {path: text.encode() for path, text in [(each.path, each.text), *each.decisions]}
        ends = (*loose_ends(each.session, claimed), *promotion.cautions(tip, each.session, contents))
        warnings += (end if one else f"{each.session.slug}: {end}" for end in ends)
    return Preview(
        f"{verb} {slugs[0] if one else count(len(slugs), 'session')}?",
        "Commit and archive" if archive else "Commit",
        tuple(lines),
        proceed,
        tuple(warnings),
        "\n".join(each.text for each in planned),
        tuple(headline(entry.body) for seen in sessions for entry in decisions.of(seen)),
        tuple(terms.picked),
        message=terms.message or messages.for_minutes(top, slugs[0]),
        reworded=lambda message: _preview(operator, slugs, terms._replace(message=message)),
    )
