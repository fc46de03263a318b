"""Tool calls that an agent's program refused, and what would allow each."""

from collections.abc import Iterator

from famstore.fam.settings import Settings, is_plain
from famstore.oversight.findings.finding import QUESTION, Finding
from famstore.oversight.findings.items import DISMISS, MESSAGE
from famstore.oversight.snapshot.state import Snapshot
from famstore.text import count, listed, one_line, span
from famstore.waking import autonomy
from famstore.waking.permissions import Request


def _how_to_allow(chosen: Settings, request: Request) -> str:
    actor, level = request.actor, chosen.agent(request.actor).autonomy
    again = f"tell {actor} to try again."
    if not level:
        return autonomy.how_to_grant_work(actor)
    if request.kind == "command":
        if words := autonomy.lacking(chosen, actor, request.command):
            if not autonomy.lacking(chosen, actor, request.command, autonomy.WORK):
                return f"To let {actor} test and commit: famtui init --agents {actor} --autonomy work"
            plain = [f'"{each}"' for each in words if is_plain(each) and len(each) < 200]
            what = f"{listed(plain)}, or fewer words," if len(plain) == len(words) else "its first words"
            where = f"`allow` under [agents.{actor}] (famtui config)"
            return f"To allow it, add {what} to {where}, and {again} {request.caveat}".strip()
        if request.was_allowed:
            return f"`allow` covers it already, so the rule is its program's. {request.caveat}".strip()
    elif request.kind == "edit" and level == autonomy.MAIL:
        return f"To let {actor} edit: famtui init --agents {actor} --autonomy work"
    elif request.kind != "edit" or request.was_allowed:
        return (
            f"Neither `autonomy` nor `allow` grants this. Do it yourself, or tell {actor} how else to go on."
        )
    return f"The settings allow it now: {again}"


def refused_tools(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for request in snapshot.requests:
        what = {"command": "run", "edit": "edit"}.get(request.kind, f"call {request.tool} with")
        when = (
            f"{count(request.times, 'time')}, last " * (request.times > 1)
            + f"{span(now - request.last_at)} ago"
        )
        yield Finding(
            kind="needs_permission",
            cause=request.id,
            title="Was refused",
            severity=QUESTION,
            actor=request.actor,
            summary=request.summary,
            since=request.first_at,
            why=f"{request.actor} tried to {what} `{one_line(request.command, 400)}`, and its program refused "
            f"that {request.tool} call ({when}). {request.reason}".strip(),
            fixes=(MESSAGE, DISMISS),
            targets=(request,),
            advice=_how_to_allow(snapshot.settings, request),
            is_fault=False,
        )
