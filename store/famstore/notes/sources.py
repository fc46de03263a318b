"""What recall's indexes hold: notes, decisions and contracts in one, and tasks in the other."""

from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import Struct

from famstore.contracts import book
from famstore.contracts.contract import Contract
from famstore.disk.jsonl import Line
from famstore.fam.folding import Folded, events_in, readable
from famstore.fam.handles import Fam
from famstore.index.sources import Contents, Document, Source, held, of_folder, text_mark
from famstore.notes import note
from famstore.sessions import decisions, session
from famstore.tasks import task


def _named(documents: Iterable[Document]) -> Contents:
    return held({f"{d.id}:{d.ts}:{d.state}:{text_mark(d.text)}": d for d in documents})


class Catalogue(Struct, frozen=True):
    names: dict[str, str] = {}
    """Each note's in the index, by its id. Empty once it is retired."""


def _name(note_id: str, added: note.Event) -> str:
    return f"{added.ts:020.6f}:{note_id}:{text_mark(added.text)}"


def _catalogue(before: Catalogue, lines: list[Line]) -> Catalogue:
    names = dict(before.names)
    for event in events_in(lines, note.Event)[0]:
        for each in event.ids:
            if event.event == "added":
                names.setdefault(each, _name(each, event))
            elif event.event == "retired":
                names[each] = ""
    return Catalogue(names)


def _notes(fam: Fam) -> Contents:
    """The log is read from its end, only as far back as the notes that the index lacks."""
    log, passed = note.ledger(fam), dict[str, Document]()
    added = (event for event in log.newest_first("added") if event.event == "added")

    def load(name: str) -> Document | None:
        while name not in passed and (e := next(added, None)):
            passed.update(
                {_name(i, e): Document("note", i, e.actor, e.source, "", "", e.ts, "", e.text) for i in e.ids}
            )
        return passed.pop(name, None)

    names = readable(Folded(fam, log.path, Catalogue, _catalogue), Catalogue()).names
    return Contents(list(filter(None, names.values())), load)


def _decisions(fam: Fam, slug: str) -> Contents:
    found = decisions.of(session.Follower(fam, slug).read())
    return _named(Document("decision", e.id or slug, e.actor, "", "", slug, e.ts, "", e.body) for e in found)


def _contract(one: Contract) -> Document:
    ts, text = one.issued_at or one.deadline or 0, f"{one.deliverable}\n{one.delivery or ''}"
    return Document("contract", one.id, one.receiver, "", "", one.status, ts, "", text)


def _other_contracts(fam: Fam) -> Contents:
    return _named(map(_contract, (*book.live(fam).contracts, *book.closed_in_markdown(fam))))


def of_knowledge(fam: Fam) -> Iterator[Source]:
    def closed(name: str) -> Document | None:
        return next(map(_contract, book.closed_here(fam, [name])), None)

    yield Source("notes", note.ledger(fam).path, partial(_notes, fam))
    yield Source("contracts", None, partial(_other_contracts, fam))
    yield of_folder("contracts/closed", book.folder(fam, "closed"), closed)
    for slug in session.slugs(fam):
        yield Source(
            f"sessions/{slug}", f"{fam.root}/sessions/{slug}/{session.LOG}", partial(_decisions, fam, slug)
        )


def of_tasks(fam: Fam) -> Iterator[Source]:
    def load(place: task.Place, name: str) -> Document | None:
        found = task.readable(fam, *place, [name])
        return next(
            (Document("task", t.id, t.owner, "", "", t.status, t.created_at, "", t.summary) for t in found),
            None,
        )

    for place in task.places(fam):
        yield of_folder("/".join(place), task.folder(fam, *place), partial(load, place))
