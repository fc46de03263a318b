"""The public API inside the sandbox, where there is no fam. Each call is made outside, as the run's own agent."""

import json
import pickle
from collections.abc import Callable
from functools import wraps
from inspect import isfunction, signature
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import msgspec

from famstore.errors import Refused
from famstore.fam.handles import GRANT, Agent, Fam
from famstore.fam.manifest import Manifest
from famstore.sandbox import inside


def _call(name: str, arguments: dict[str, Any]) -> Any:
    """The answer comes from famtui itself, so it can be unpickled. The question is only JSON."""
    try:
        question = json.dumps([name, msgspec.to_builtins(arguments, enc_hook=list)]).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(f"The call can't be sent as JSON: {error}.") from error
    with TemporaryFile() as asked, TemporaryFile() as answered:
        asked.write(question)
        asked.seek(0)
        if inside.call([inside.API], [asked.fileno(), answered.fileno(), 2]):
            raise Refused("famtui could not be reached from the sandbox.")
        answered.seek(0)
        kind, value = pickle.load(answered)
    if kind:
        raise kind(value[0], remedy=value[1]) if issubclass(kind, Refused) else kind(*value)
    return value


class _FarFam(Fam):
    @property
    def manifest(self) -> Manifest:
        found: Manifest = _call("manifest", {})
        return found


def open_fam(root: Path | str | None = None, **_: object) -> Fam:
    own = Path(_call("whoami", {})["root"])
    if root and Path(root) != own:
        raise Refused("An agent writes only in the fam of its own worktree.", remedy="Work from there.")
    return _FarFam(own)


def as_agent(fam: Fam, *, actor: str | None = None, serving: bool = False) -> Agent:
    return Agent(GRANT, fam, _call("whoami", {"actor": actor})["actor"])


def _passing_out(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        return _call(name, dict(list(signature(function).bind(*arguments, **named).arguments.items())[1:]))

    return call


def pass_out(module: dict[str, Any]) -> None:
    """Each of its public functions takes a handle first."""
    for name in (name for name in module["__all__"] if isfunction(module[name])):
        module[name] = _passing_out(f"{module['__name__']}.{name}", module[name])
