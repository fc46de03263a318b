"""The fam's settings, from `.famtui/settings.toml`.

A wrong setting never stops mail: it keeps its default, and is listed in `problems` for the operator.
"""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from famstore.errors import Damaged, Refused
from famstore.fam import names
from famstore.fam.handles import Fam
from famstore.fam.manifest import read_toml
from famstore.text import parse_duration

S = TypeVar("S", bound=Struct)


class Thresholds(Struct, frozen=True):
    stuck_after: float = 600
    backlog_after: float = 1800
    silent_after: float = 1800
    idle_after: float = 1800


class ConsoleSettings(Struct, frozen=True):
    theme: str = ""
    bell: bool = True


class AgentSettings(Struct, frozen=True):
    program: Literal["", "claude", "codex", "gemini"] = ""
    role: str = ""
    args: tuple[str, ...] = ()
    exec: str = ""
    family: str = ""


class ReviewSettings(Struct, frozen=True):
    timeout: float = 900
    hasty_within: float = 30
    sensitive: tuple[str, ...] = ()


class Profile(Struct, frozen=True):
    commands: tuple[str, ...] = ()


class ContractSettings(Struct, frozen=True):
    folders: tuple[str, ...] = ()


class LoopSettings(Struct, frozen=True):
    timeout: float = 1800
    max_wakes: Annotated[int, Meta(ge=1)] = 30
    retry_after: float = 1
    quota_wait: float = 900


class Settings(Struct, frozen=True):
    thresholds: Thresholds = Thresholds()
    console: ConsoleSettings = ConsoleSettings()
    loop: LoopSettings = LoopSettings()
    review: ReviewSettings = ReviewSettings()
    profiles: dict[str, Profile] = {}
    contracts: ContractSettings = ContractSettings()
    keys: dict[str, str] = {}
    agents: dict[str, AgentSettings] = {}
    problems: tuple[str, ...] = ()

    def agent(self, name: str) -> AgentSettings:
        return self.agents.get(name, AgentSettings())


def path(fam: Fam) -> Path:
    return fam.own / "settings.toml"


def load(fam: Fam) -> Settings:
    try:
        tables = read_toml(path(fam))
    except Damaged as damage:
        return Settings(problems=(damage.cause,))
    problems: list[str] = []
    settings = _section(Settings, tables, "", problems)
    return msgspec.structs.replace(settings, problems=tuple(problems))


def _section(kind: type[S], table: dict[str, Any], prefix: str, problems: list[str]) -> S:
    types = {field.name: field.type for field in msgspec.structs.fields(kind) if field.name != "problems"}
    values = {}
    for key, value in table.items():
        if key not in types:
            hint = names.suggestion(key, types, f"The choices are {', '.join(types)}.")
            problems.append(f"{prefix}{key} is not a setting. {hint}")
            continue
        try:
            values[key] = _value(types[key], value, prefix + key, problems)
        except (Refused, msgspec.ValidationError) as error:
            problems.append(f"{prefix}{key} is wrong. {str(error).rstrip('.')}.")
    return kind(**values)


def _value(kind: Any, value: object, where: str, problems: list[str]) -> object:
    """Every float setting is a duration."""
    if kind is float:
        if (seconds := parse_duration(str(value))) <= 0:
            raise Refused("It must be longer than zero.")
        return seconds
    if isinstance(kind, type) and issubclass(kind, Struct):
        return _section(kind, msgspec.convert(value, dict[str, Any]), f"{where}.", problems)
    if getattr(kind, "__origin__", None) is dict:
        table = msgspec.convert(value, dict[str, Any])
        return {k: _value(kind.__args__[1], v, f"{where}.{k}", problems) for k, v in table.items()}
    return msgspec.convert(value, kind)
