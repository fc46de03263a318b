"""Sessions: append-only logs of a discussion, which the operator turns into minutes."""

from famstore.sessions.log import Entry, Handoff
from famstore.sessions.session import read
from famstore.sessions.writing import append, start

__all__ = ["Entry", "Handoff", "append", "read", "start"]
