"""Sessions: append-only logs of a discussion, which the operator turns into minutes."""

from famstore.sessions.session import Entry, Handoff, read
from famstore.sessions.writing import append, start

__all__ = ["Entry", "Handoff", "append", "read", "start"]
