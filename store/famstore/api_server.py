"""Makes one call of the public API for a confined run. `sandbox.api_client` is the other side."""

import json
import pickle
import sys
from inspect import isfunction
from typing import Any, get_type_hints

import msgspec

from famstore import mail, sessions, tasks
from famstore.errors import Refused
from famstore.fam import identity, roots
from famstore.fam.handles import Fam

_PUBLIC = {
    f"{module.__name__}.{name}": function
    for module in (mail, sessions, tasks)
    for name in module.__all__
    if isfunction(function := getattr(module, name))
}
_STRUCTS: dict[str, Any] = {"match": mail.Match, "handoff": sessions.Handoff | None}


def _answer(name: str, arguments: dict[str, Any]) -> object:
    fam = roots.open_fam()
    if name == "manifest":
        return fam.manifest
    if name == "whoami":
        return {"actor": identity.as_agent(fam, actor=arguments.get("actor")).name, "root": str(fam.root)}
    function = _PUBLIC[name]
    handle = fam if next(iter(get_type_hints(function).values())) is Fam else identity.as_agent(fam)
    if isinstance(actor := arguments.get("actor"), str):
        fam.check_member(actor)
    return function(
        handle, **{key: msgspec.convert(value, _STRUCTS.get(key, Any)) for key, value in arguments.items()}
    )


def main() -> None:
    reply: tuple[type | None, object]
    try:
        reply = None, _answer(*json.load(sys.stdin))
    except Refused as refusal:
        reply = (
            type(refusal) if type(refusal).__init__ is Refused.__init__ else Refused,
            (refusal.cause, refusal.remedy),
        )
    except Exception as error:
        reply = TypeError, (str(error),)
    pickle.dump(reply, sys.stdout.buffer)


if __name__ == "__main__":
    main()
