"""Holding an agent's tool call until the operator answers. Only a grant that it uses up lets it through."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from famstore.disk import codec, files, locks
from famstore.errors import Refused
from famstore.fam import settings
from famstore.fam.handles import Agent, Fam
from famstore.loops import status
from famstore.permissions import autonomy, requests
from famstore.permissions.requests import ALLOWED, ANSWERED, CLOSED, DENIED, OPEN, Request
from famstore.runs.events import Called

LONGEST_WAIT = 3600
_TICK = 0.02
UNANSWERED = (
    "The operator has been asked, and has not answered yet. Don't try it again, or another way "
    "around it. Go on with "
    "what you can, keep your task, and stop. You will be woken with the answer."
)


def denial(request: Request) -> str:
    return f"The operator denied this. {request.note}".strip()


def _objection(fam: Fam, request: Request, run: str) -> str:
    """Why the call must not go ahead. Empty if it may. It is called under the lock, and uses an answer up."""
    if request.folder == ANSWERED:
        requests.move(fam, replace(request, run=run), CLOSED)
    if request.answer == ALLOWED and (request.folder == ANSWERED or request.always):
        return ""
    if request.answer == ALLOWED:
        return "The operator allowed this once, and it has been run."
    return UNANSWERED if request.folder == OPEN else denial(request)


def _is_settled(request: Request, run: str) -> bool:
    """One run is not held twice for one call."""
    if request.folder == ANSWERED:
        return True
    return request.run == run and (request.folder == OPEN or request.answer == DENIED or request.always)


def ask(
    agent: Agent,
    call: Called,
    reason: str,
    run: str,
    patience: float,
    manner: str = "",
    is_over: Callable[[], bool] = bool,
) -> str:
    """Why the call must not go ahead. Empty if it may. Once its run `is_over`, an answer is left for the next."""
    fam, request_id = agent.writable(), requests.id_of(agent.name, call)
    with ExitStack() as waiting:
        with requests.changing(fam):
            known = requests.current(fam, request_id)
            if known and known.manner == manner and _is_settled(known, run):
                return _objection(fam, known, run)
            if waiting.enter_context(locks.holding(requests.waiter_path(fam, request_id))):
                waiting.callback(files.remove, requests.waiter_path(fam, request_id))
            asked = requests.open_one(agent, call, reason, run, manner=manner)
        deadline, place = time.monotonic() + min(patience, LONGEST_WAIT), requests.path(fam, request_id)
        while files.exists(place) and time.monotonic() < deadline and not is_over():
            time.sleep(_TICK)
        with requests.changing(fam):
            waiting.close()
            if is_over():
                return UNANSWERED
            latest = requests.current(fam, request_id)
            return _objection(fam, latest if latest and latest.manner == manner else asked, run)


def _handed_out(fam: Fam, actor: str) -> Path:
    return status.folder(fam, actor) / "granted.json"


def hand_out(agent: Agent) -> list[Request]:
    """The single grants for a run that is about to start. A program that can't be held has them in its policy."""
    granted = [
        one for one in requests.granted(agent.fam, agent.name) if not one.always and one.kind != "host"
    ]
    if granted:
        agent.fam.write(
            _handed_out(agent.fam, agent.name), codec.encode([one.id for one in granted]), sync=False
        )
    return granted


def veto(agent: Agent, call: Called, run: str) -> str:
    """For such a program: why this call must not go ahead, if it would use a grant twice, or only a part of one."""
    fam, chosen, request_id = agent.fam, settings.load(agent.fam), requests.id_of(agent.name, call)
    ids = msgspec.json.decode(files.read(_handed_out(fam, agent.name)) or b"[]", type=list[str])
    with requests.changing(fam):
        for one in filter(None, (requests.current(fam, each) for each in ids)):
            if one.id == request_id:
                return _objection(fam, one, run)
            parts = autonomy.parts(one.command) if one.kind == call.kind == "command" else []
            if request_id not in ids and any(
                p in call.subject and autonomy.lacking(chosen, agent.name, p) for p in parts
            ):
                return "The operator allowed only the very call that was refused, and only once."
    return ""


def may_reach(agent: Agent, host: str, run: str) -> bool:
    """Whether the operator has let this host in. If not they are asked, and nothing is held for their answer."""
    fam, call = agent.fam, Called("", "host", "network", host)
    if host in settings.load(fam).sandbox.hosts:
        return True
    with suppress(Refused), requests.changing(fam):
        known = requests.current(fam, requests.id_of(agent.name, call))
        if known and known.folder == ANSWERED:
            return not _objection(fam, known, run)
        if not (known and (known.answer == DENIED or (known.folder, known.run) == (OPEN, run))):
            requests.open_one(agent, call, "The sandbox refused it", run)
    return False
