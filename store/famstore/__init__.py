"""A fam on disk, and every rule about it.

The names exported here, and those in each exported module's `__all__`, are the public API. They are
imported on first use, so a command pays only for what it calls.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from famstore import mail, sessions, tasks
    from famstore.errors import Refused
    from famstore.fam.gate import as_operator
    from famstore.fam.handles import Agent, Fam, Operator
    from famstore.fam.identity import as_agent
    from famstore.fam.roots import open_fam

__all__ = [
    "Agent",
    "Fam",
    "Operator",
    "Refused",
    "as_agent",
    "as_operator",
    "mail",
    "open_fam",
    "sessions",
    "tasks",
]

_HOMES = {
    "Agent": "fam.handles",
    "Fam": "fam.handles",
    "Operator": "fam.handles",
    "Refused": "errors",
    "as_agent": "fam.identity",
    "as_operator": "fam.gate",
    "open_fam": "fam.roots",
}


def __getattr__(name: str) -> object:
    if name in ("open_fam", "as_agent") and "FAMTUI_DOOR" in os.environ:
        return getattr(import_module("famstore.sandbox.api_client"), name)
    if name in _HOMES:
        return getattr(import_module(f"famstore.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"famstore.{name}")
    raise AttributeError(f"module 'famstore' has no attribute {name!r}")
