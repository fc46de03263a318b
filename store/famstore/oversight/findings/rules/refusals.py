"""Tool calls that wait for the operator's answer."""

from collections.abc import Iterator

from famstore.fam.settings import Settings
from famstore.oversight.findings.finding import QUESTION, Finding, grouped
from famstore.oversight.findings.items import ALLOW, DISMISS, MESSAGE
from famstore.oversight.snapshot.state import Snapshot
from famstore.permissions import autonomy
from famstore.permissions.requests import Request
from famstore.text import count, listed, one_line, span


def _advice(chosen: Settings, request: Request) -> str:
    actor, level = request.actor, chosen.agent(request.actor).autonomy
    if request.kind == "host":
        return f'To let it in for good: hosts = ["{request.command}"] under [sandbox]'
    if not level:
        return autonomy.how_to_grant_work(actor)
    is_everyday = request.kind == "command" and not autonomy.lacking(
        chosen, actor, request.command, autonomy.WORK
    )
    if level == autonomy.MAIL and (is_everyday or request.kind == "edit") and not request.was_allowed:
        return f"To let {actor} edit, test and commit: famtui init --agents {actor} --autonomy work"
    covered = "Its settings allow this already, so the rule is its program's. " * request.was_allowed
    return f"{covered}{request.caveat}".strip()


def requests(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    ordered = sorted(snapshot.requests, key=lambda one: one.first_at)
    for group in grouped(ordered, lambda one: one.call).values():
        first, actors = group[0], [one.actor for one in group]
        times, last = sum(one.times for one in group), max(one.last_at for one in group)
        when = f"{count(times, 'time')}, last " * (times > 1) + f"{span(now - last)} ago"
        what = one_line(first.summary if first.kind == "other" else first.command, 400)
        held = [one.actor for one in group if one.id in snapshot.awaited]
        tasks = [lease.summary for lease in snapshot.leases if lease.owner in actors]
        why = (
            f"{listed(actors)} tried to {first.verb} `{what}` ({when}).",
            first.reason and f"{first.reason.rstrip('.')}.",
            f"{listed(held)} {'are' if held[1:] else 'is'} being held for your answer."
            if held
            else "Your answer wakes it.",
            f"It holds up “{tasks[0]}”." if tasks else "",
        )
        yield Finding(
            kind="needs_permission",
            cause=first.id,
            title=f"Wants to {first.verb}",
            severity=QUESTION,
            actor=first.actor,
            summary=first.summary,
            since=first.first_at,
            why=" ".join(filter(None, why)),
            fixes=(ALLOW, DISMISS, MESSAGE),
            targets=tuple(group),
            advice=_advice(snapshot.settings, first),
            is_fault=False,
        )
