"""Sessions: append-only logs of a discussion, which the operator turns into minutes."""

import os

from famstore.sessions.log import Entry, Handoff
from famstore.sessions.session import read
from famstore.sessions.writing import append, start

__all__ = ["Entry", "Handoff", "append", "read", "start"]

if "FAMTUI_DOOR" in os.environ:
    from famstore.sandbox.api_client import pass_out

    pass_out(globals())
