"""Each name in `famstore.programs.NAMES` has a module with its `PROGRAM`, and one that reads its stream."""

from importlib import import_module

from famtui.programs.base import Program


def load(name: str) -> Program:
    """The name has been checked, by the settings or by `init`."""
    program: Program = import_module(f"{__name__}.{name}").PROGRAM
    return program
