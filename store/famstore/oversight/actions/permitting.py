"""Answering requests. An agent that is waiting gets the answer at once, and any other is woken with it."""

import time
from collections.abc import Sequence
from functools import partial, reduce

from msgspec.structs import replace

from famstore.disk import codec, files
from famstore.disk.locks import LockTable
from famstore.errors import Refused
from famstore.fam import gate, journal, presence, settings
from famstore.fam.handles import Fam, Operator
from famstore.loops import held_calls
from famstore.mail import sending
from famstore.oversight.actions.outcomes import Preview, Report, for_each
from famstore.permissions import autonomy, requests
from famstore.permissions.requests import ALLOWED, ANSWERED, DENIED, OPEN, Request
from famstore.text import listed

_HOOK_TAKES = 1.0
_LONGEST_QUOTED = 4000


def additions(fam: Fam, request: Request) -> list[str]:
    """What “always” would add to the agent's `allow`, or to the sandbox's `hosts`."""
    if request.kind == "host":
        return [request.command]
    found = (
        autonomy.to_allow(settings.load(fam), request.actor, request.command)
        if request.kind == "command"
        else None
    )
    if not found:
        why = (
            "`allow` covers it already"
            if found == []
            else "only a command of plain words can be allowed for good"
        )
        raise Refused(f"This can be allowed only once: {why}.", remedy="Allow it once.")
    return found


def _allow_for_good(fam: Fam, request: Request, commands: Sequence[str]) -> None:
    from famstore.team import steps  # tomlkit would delay the console's first frame

    def change(text: str) -> str:
        document = steps.parse_toml(text)
        *tables, key = where = (
            ("sandbox", "hosts") if request.kind == "host" else ("agents", request.actor, "allow")
        )
        table = reduce(lambda outer, name: outer.setdefault(name, {}), tables, document)
        inherited = settings.load(fam).sandbox.hosts if request.kind == "host" else ()
        if not isinstance(table.setdefault(key, list(inherited)), list):
            raise Refused(f"{'.'.join(where)} is not a list.", remedy="Correct it with `famtui config`.")
        table[key].extend(each for each in commands if each not in table[key])
        return document.as_string()

    steps.carry_out(steps.edit("", settings.path(fam), steps.read_existing(settings.path(fam)), change))


def _was_taken(fam: Fam, request: Request) -> bool:
    deadline = time.monotonic() + _HOOK_TAKES
    while files.exists(requests.path(fam, request.id, ANSWERED)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def _tell(operator: Operator, request: Request) -> None:
    text = f"Denied: {request.summary}\n{held_calls.denial(request)}\nGo on without it, or say why you can't."
    if request.answer == ALLOWED:
        text = (
            f"Allowed: {request.summary}\nThe operator has allowed this. Make exactly that call again, and go on "
            "with your work."
        )
    call = {"tool": request.tool, "command": request.command[:_LONGEST_QUOTED]}
    payload = {"text": f"{text} {request.manner}".strip(), "permission_id": request.id, **call}
    with requests.changing(fam := operator.fam):
        sent = sending.dispatch(operator, [request.actor], [], f"permission:{sending.NOTICE}", payload, {})
        if (current := requests.current(fam, request.id)) and current.folder == ANSWERED:
            requests.move(fam, replace(current, notice=sent.file_name), ANSWERED)


def _answer(
    operator: Operator, seen: Request, answer: str, *, always: Sequence[str] = (), note: str = ""
) -> str:
    fam = operator.writable()
    if gate.is_agents():
        raise Refused("Only the human operator answers a request, and an agent started this.")
    with requests.changing(fam):
        request = requests.current(fam, seen.id)
        if request is None or request.folder != OPEN:
            was = request.answer if request and request.answer else "dealt with"
            raise Refused(f"“{seen.summary}” has been {was} already, so this answer was not used.")
        if answer == ALLOWED and request.manner != seen.manner:
            raise Refused(
                f"It has been asked for again, in another way. {request.manner}", remedy="Look at it again."
            )
        if answer == ALLOWED and request.is_cut:
            raise Refused("It is too long to be shown whole, so it can't be allowed.", remedy="Deny it.")
        if answer == ALLOWED and request.kind == "other" and request.caveat:
            raise Refused(
                "Its program refused that tool outright, and famtui can't grant it.",
                remedy="Deny it, and say what to do instead.",
            )
        if always:
            _allow_for_good(fam, request, always)
        is_waiting = requests.is_awaited(fam, request.id, LockTable())
        request = requests.move(
            fam, replace(request, answer=answer, always=bool(always), note=note), ANSWERED
        )
    verb = "allow" if answer == ALLOWED else "deny"
    journal.record(operator, verb, "permission", request.id, request.actor, request.summary)
    how = f"{request.actor} was waiting, and goes on"
    if not (is_waiting and _was_taken(fam, request)):
        _tell(operator, request)
        is_up = presence.is_seated(fam, request.actor, "loop", LockTable()) is not False
        how = (
            f"{request.actor} is woken with that"
            if is_up
            else f"{request.actor} hears when the night is started"
        )
    added = f" Its `allow` now has {listed((f'“{each}”' for each in always), 99)}, with any further words."
    added = "" if not always else " The sandbox's `hosts` now has it." if request.kind == "host" else added
    return f"{answer.capitalize()} “{request.summary}”{' once' * (answer == ALLOWED and not always)}: {how}.{added}"


def allow(operator: Operator, requests: Sequence[Request], *, always: bool = False) -> Report:
    def allow_one(request: Request) -> str:
        return _answer(operator, request, ALLOWED, always=additions(operator.fam, request) if always else ())

    return for_each(requests, allow_one, "Allowed", undoable=False)


def deny(operator: Operator, requests: Sequence[Request], note: str = "") -> Report:
    codec.check_value(note, "reason")
    return for_each(
        requests, partial(_answer, operator, answer=DENIED, note=note.strip()), "Denied", undoable=False
    )


def preview(operator: Operator, requests: Sequence[Request]) -> Preview:
    """For requests for one and the same call."""
    fam, first = operator.fam, requests[0]
    actors, what = (
        listed(one.actor for one in requests),
        {"edit": "edit this file", "host": "reach this host"}.get(first.kind, f"{first.verb} this"),
    )
    lines, always = [f"Lets {actors} {what} {'for one run' if first.kind == 'host' else 'once'}."], None
    try:
        for one in requests:
            quoted = listed((f"“{each}”" for each in additions(fam, one)), 99)
            to = (
                "the sandbox's `hosts`, for every run and check"
                if one.kind == "host"
                else f"{one.actor}'s `allow`: any command that starts so"
            )
            lines.append(f"Always adds {quoted} to {to}.")
        always = ("Always", partial(allow, operator, requests, always=True))
    except Refused:
        del lines[1:]
    return Preview(
        f"Allow {actors} to {what}?",
        "Allow once",
        tuple(dict.fromkeys(lines)),
        partial(allow, operator, requests),
        tuple(dict.fromkeys(one.caveat for one in requests if one.caveat)),
        subject=first.whole,
        other=always,
    )
