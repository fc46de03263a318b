"""A tool is a typed function. Its schema comes from its signature, and its guard from its first parameter.

Schemas are flat, with every property typed and no unions or references, because one schema that Gemini
dislikes fails every prompt. They cost each agent context on every turn, so they say no more than they must.
"""

import inspect
import math
import typing
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam.names import suggestion
from famstore.sessions.log import Handoff

BINDING = ("actor", "work_dir")
_STRING = {"type": "string"}
_SCHEMAS: dict[object, Json] = {
    str: _STRING,
    float: {"type": "number"},
    int: {"type": "integer"},
    bool: {"type": "boolean"},
    Json: {"type": "object", "properties": {"text": _STRING}, "additionalProperties": True},
    Handoff: {"type": "object", "properties": dict.fromkeys(Handoff.__struct_fields__, _STRING)},
}


class Parameter(NamedTuple):
    name: str
    kind: Any
    required: bool

    def schema(self) -> Json:
        if typing.get_origin(self.kind) is Literal:
            return _STRING | {"enum": list(typing.get_args(self.kind))}
        return _SCHEMAS[self.kind]


class Tool(NamedTuple):
    name: str
    description: str
    guard: type
    """The handle that the function takes. `Fam` needs no identity; every other does."""
    parameters: dict[str, Parameter]
    function: Callable[..., Any]

    def schema(self) -> Json:
        properties = {key: parameter.schema() for key, parameter in self.parameters.items()}
        required = [key for key, parameter in self.parameters.items() if parameter.required]
        schema = {"type": "object", "properties": properties | dict.fromkeys(BINDING, _STRING)}
        return schema | ({"required": required} if required else {})

    def arguments(self, given: Json) -> Json:
        """Checked arguments. An unknown one is refused: a misspelt `task_id` would claim the wrong task."""
        checked = {}
        for key, value in given.items():
            parameter = self.parameters.get(key) or (Parameter(key, str, False) if key in BINDING else None)
            if parameter is None:
                takes = f"It takes {', '.join(self.parameters) or 'none'}."
                raise Refused(
                    f"{self.name} has no argument {key[:70]!r}.",
                    remedy=suggestion(key, self.parameters, takes),
                )
            try:
                if value is not None:
                    checked[parameter.name] = msgspec.convert(value, parameter.kind, strict=False)
            except (msgspec.ValidationError, UnicodeError) as error:
                raise Refused(f"The argument {key} is wrong: {error}.") from error
            if isinstance(number := checked.get(parameter.name), float) and not math.isfinite(number):
                raise Refused(f"The argument {key} is wrong: {number} is not a finite number.")
        if missing := [key for key, p in self.parameters.items() if p.required and p.name not in checked]:
            raise Refused(f"{self.name} needs {' and '.join(missing)}.")
        return checked


TOOLS: dict[str, Tool] = {}


def tool(function: Callable[..., Any]) -> Callable[..., Any]:
    handle, *rest = inspect.signature(function).parameters.values()
    parameters = {}
    for each in rest:
        kind = typing.get_args(each.annotation)[0] if each.default is None else each.annotation
        parameters[each.name.removesuffix("_")] = Parameter(each.name, kind, each.default is each.empty)
    name = function.__name__
    TOOLS[name] = Tool(
        name, " ".join((function.__doc__ or "").split()), handle.annotation, parameters, function
    )
    return function


def needs(action: str, **arguments: object) -> None:
    """For a tool with several actions, whose schema can't say which arguments each requires."""
    if missing := [name for name, value in arguments.items() if not value]:
        raise Refused(f"{action} needs {' and '.join(missing)}.")
