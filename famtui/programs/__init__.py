"""Each name in `famstore.programs.NAMES` has a module with its `PROGRAM`, and a way to read its stream."""

from importlib import import_module

from famstore.fam.settings import AgentSettings
from famstore.programs import ACP
from famtui.programs.base import Program


def load(name: str) -> Program:
    """The name has been checked, by the settings or by `init`."""
    program: Program = import_module(f"{__name__}.{name}").PROGRAM
    return program


def of(agent: AgentSettings) -> Program:
    if agent.program != ACP:
        return load(agent.program)
    from famtui.programs.acp import AnyAgent

    return AnyAgent(agent.command)
