"""Looking at a mailbox without changing it. Unread means one thing: a file in `new/`."""

from collections.abc import Iterator
from pathlib import Path

from famstore.disk import files
from famstore.errors import Damaged
from famstore.fam import records
from famstore.fam.handles import Fam
from famstore.mail.message import ANY, CUR, NEW, PROCESSING, Match, Message, copies, folder, load, readable


class Unread:
    """One mailbox's `new/`, oldest first. Kept between calls, it lists and parses only what is new."""

    def __init__(self, fam: Fam, actor: str) -> None:
        self._fam = fam
        self._actor = actor
        self._folder = folder(fam, actor, NEW)
        self._names: list[str] = []  # newest first, so that taking the oldest is cheap
        self._passed_over: dict[str, Message] = {}
        self._stamp: str | None = None
        self._certain = False

    def _list(self) -> None:
        self._stamp = files.stamp(self._folder)
        # A file that lands within the same clock tick leaves the folder's stamp as it was.
        self._certain = not files.is_fresh(self._folder)
        self._names = files.names(self._folder)[::-1]
        self._passed_over = {n: m for n in self._names if (m := self._passed_over.get(n))}

    def __iter__(self) -> Iterator[Message]:
        if files.stamp(self._folder) != self._stamp:
            self._list()
        elif not self._certain:
            yield from self._listed()
            self._list()
        yield from self._listed()

    def _listed(self) -> Iterator[Message]:
        names = self._names
        for index in range(len(names) - 1, -1, -1):  # `took` removes only at or after the index
            name = names[index]
            try:
                message = self._passed_over.get(name) or load(self._fam, self._actor, NEW, name)
            except Damaged:
                continue
            if message:
                if not message.expires_at:  # the operator may lift an expiry, and the name stays the same
                    self._passed_over[name] = message
                yield message

    def took(self, message: Message) -> None:
        """Our own move changed the folder, which is no reason to list it again."""
        self._passed_over.pop(message.file_name, None)
        if self._names and self._names[-1] == message.file_name:
            self._names.pop()
            self._stamp, self._certain = files.stamp(self._folder), False
        else:
            self._stamp = None

    def first(self, match: Match) -> Message | None:
        now = self._fam.clock()
        return next((m for m in self if match.accepts(m) and not m.has_expired(now)), None)


def watched(fam: Fam, actor: str) -> list[Path]:
    """The folders whose changes may mean mail. Any of them may not exist yet."""
    return [fam.root, fam.root / actor, folder(fam, actor, NEW)]


def peek(fam: Fam, actor: str, match: Match = ANY, *, timeout: float = 0) -> Message | None:
    """The message that a receive would get, waiting up to `timeout` seconds for one."""
    from famstore.disk.watch import wait_for

    unread = Unread(fam, actor)
    return wait_for(lambda: unread.first(match), watched(fam, actor), timeout)


def inbox(fam: Fam, actor: str, match: Match = ANY) -> dict[str, list[Message]]:
    """Unread and reserved messages and the last 20 acked, by folder."""
    last_acked = files.last_names(folder(fam, actor, CUR), 20)[0]
    return {
        state: [message for message in readable(fam, actor, state, names) if match.accepts(message)]
        for state, names in ((NEW, None), (PROCESSING, None), (CUR, last_acked))
    }


def seen(fam: Fam, actor: str, reference: str) -> bool:
    """Whether the actor has acked this message."""
    if records.is_own_id(reference):
        return files.exists(folder(fam, actor, CUR) / records.file_name(reference))
    return any(message.state == CUR for message in copies(fam, reference, actor))
