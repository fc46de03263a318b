"""What the domains feed an index: a folder or a log, and the documents in it."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct

from famstore.disk import files


class Document(NamedTuple):
    kind: str
    id: str
    sender: str
    recipient: str
    """Names with commas between them."""
    type: str
    state: str
    ts: float
    summary: str
    text: str
    """Of a search result, only the start."""


class Contents(NamedTuple):
    names: Collection[str]
    """A name always stands for the same document. An index is built fastest if they sort by time."""
    load: Callable[[str], Document | None]
    expect: Callable[[str], None] = lambda name: None
    """In a long update, it is called a little before `load`, from another thread."""


class Source(Struct, frozen=True):
    name: str
    path: files.AnyPath | None
    """Its stamp says when to look again. With None, that is every time."""
    contents: Callable[[], Contents]


def held(documents: Mapping[str, Document]) -> Contents:
    return Contents(documents, documents.get)


def of_folder(name: str, folder: files.AnyPath, load: Callable[[str], Document | None]) -> Source:
    """A document for each file. One that is rewritten becomes another document."""

    def contents() -> Contents:
        home = str(folder)
        marks = [f"{file}/{files.stamp(f'{home}/{file}')}" for file in files.names(home)]
        return Contents(
            marks,
            lambda mark: load(mark.partition("/")[0]),
            lambda mark: files.read_ahead(f"{home}/{mark.partition('/')[0]}"),
        )

    return Source(name, folder, contents)


def text_mark(text: str) -> str:
    """For the name of a document whose text may be edited."""
    return f"{crc32(text.encode(errors='replace')):x}"
