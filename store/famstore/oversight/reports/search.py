"""One search over mail, tasks and sessions. It writes only to the user's cache folder."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from msgspec.structs import replace

from famstore.errors import Damaged
from famstore.fam.handles import Fam
from famstore.fam.records import first_name_at
from famstore.index import query
from famstore.index.database import Index
from famstore.index.sources import Contents, Document, Source, of_folder, text_mark
from famstore.index.updating import Progress
from famstore.mail import message, sending
from famstore.mail.sending import NOTICES
from famstore.sessions import session
from famstore.tasks import task
from famstore.text import headline, one_line


def _words(value: object) -> str:
    """The values in some JSON, without its keys or its escapes."""
    if isinstance(value, str):
        return value
    if isinstance(value, (dict, list)):
        return "\n".join(map(_words, value.values() if isinstance(value, dict) else value))
    return "" if value is None else str(value)


def _message(fam: Fam, actor: str, state: str, name: str) -> Document | None:
    try:
        if (one := message.load(fam, actor, state, name)) is None:
            return None
    except Damaged:
        return None
    text = _words([one.payload, one.outcome])
    return Document(
        "message",
        one.id,
        sending.origin(one),
        actor,
        one.type,
        message.STATE_WORDS[state],
        one.ts,
        one.summary,
        text,
    )


def _task(fam: Fam, status: str, owner: str, name: str) -> Document | None:
    one = next(task.readable(fam, status, owner, [name]), None)
    if one is None:
        return None
    text, holder = _words([one.payload, one.result, one.abandoned_reason]), one.owner or one.suggested_owner
    return Document(
        "task", one.id, one.posted_by, holder, one.type, status, one.created_at, one.summary, text
    )


def _entries(fam: Fam, slug: str, state: str) -> Contents:
    whole = session.Follower(fam, slug).read()
    readers = ",".join(whole.meta.participants)

    def document(name: str) -> Document:
        entry = whole.entries[int(name.split(":")[1])]
        text = _words([entry.body, entry.stored.get("handoff"), slug])
        return Document(
            "session", slug, entry.actor, readers, entry.kind, state, entry.ts, headline(entry.body), text
        )

    named = (
        f"{first_name_at(min(e.ts, 9e9))}:{n}:{text_mark(e.actor + e.body)}"
        for n, e in enumerate(whole.entries)
    )
    return Contents(list(named), document)


def sources(fam: Fam) -> Iterator[Source]:
    for actor, state in product(fam.mailboxes(), message.STATES):
        load = partial(_message, fam, actor, state)
        yield of_folder(f"{actor}/{state}", message.folder(fam, actor, state), load)
    for status, owner in task.places(fam):
        load, folder = partial(_task, fam, status, owner), task.folder(fam, status, owner)
        yield of_folder(f"tasks/{status}/{owner}", folder, load)
    home = f"{fam.root}/sessions"
    for slug in session.slugs(fam):
        state = session.ARCHIVED if session.is_archived(fam, slug) else session.ACTIVE
        yield Source(
            f"sessions/{slug}/{state}", f"{home}/{slug}/{session.LOG}", partial(_entries, fam, slug, state)
        )


class Search:
    def __init__(self, fam: Fam) -> None:
        self._fam = fam
        self._index = Index(fam)

    def update(self, progress: Progress | None = None) -> None:
        self._index.update(sources, progress)

    def is_built(self) -> bool:
        return self._index.is_built()

    def find(
        self, text: str, limit: int = 50, *, update: bool = True, progress: Progress | None = None
    ) -> list[Document]:
        """Newest first. A message sent to several is found once for each copy.

        A notice only repeats an entry or a task, so it is left out unless `type:` asks for it.
        """
        parsed = query.parse(text, self._fam.clock())
        if not (parsed.phrases or parsed.filters or parsed.since):
            return []
        if "type" not in parsed.filters:
            parsed = replace(parsed, except_types=NOTICES)
        found = self._index.find(parsed, limit, sources if update else None, progress)
        return [document._replace(text=_excerpt(document, parsed.words)) for document in found]


def _excerpt(document: Document, words: tuple[str, ...]) -> str:
    """The summary, or if the match is not in it, the text around the match."""
    text = document.text.lower()
    for word in map(str.lower, words):
        if word not in document.summary.lower()[:80] and (at := text.find(word)) >= 0:
            start = text.rfind(" ", 0, max(at - 15, 0)) + 1 if at < 40 else at - 15
            return "…" * bool(start) + one_line(document.text[start:])
    return document.summary
