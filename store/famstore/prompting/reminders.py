"""What an agent owes and is owed, its open alerts, and the notes that bear on a prompt.

Each comes with keys that change when there is something new to say, so that a prompt gets it only then.
"""

from famstore.contracts import book
from famstore.contracts.contract import Contract
from famstore.disk import files
from famstore.drift import alerts
from famstore.fam.handles import Fam
from famstore.prompting.quoting import item, section
from famstore.text import one_line, short, span

_SOON = 3600.0


def contracts_of(fam: Fam, actor: str) -> list[Contract]:
    return [c for c in book.live(fam).contracts if actor in (c.giver, c.receiver) or not c.receiver]


def contract_key(contract: Contract, now: float) -> str:
    left = (contract.deadline or float("inf")) - now
    return ascii((contract.id, contract.deadline, left <= _SOON, left <= 0))


def contract_lines(contracts: list[Contract], actor: str, now: float) -> list[str]:
    def items(owed: bool) -> list[str]:
        mine = (
            c for c in contracts if (c.receiver == actor or (not c.receiver and c.giver != actor)) != owed
        )
        return [
            item(
                c.label,
                f"from {c.receiver or 'anyone'}" if owed else f"to {c.giver}" * bool(c.giver),
                c.standing(now),
                c.summary[:100],
                c.file or "",
            )
            for c in mine
        ]

    return section("You owe: finish each with `contract deliver`", items(False)) + section(
        "You are owed", items(True)
    )


def open_alerts(fam: Fam, actor: str) -> list[alerts.Alert]:
    since = fam.clock() - alerts.DAY
    return [
        alert
        for alert in reversed(alerts.current(fam, actor))
        if alert.outcome is None and (alert.is_danger or alert.ts > since)
    ]


def alert_lines(found: list[alerts.Alert]) -> list[str]:
    """The marker is shown with a blank for its outcome, so that echoing this text acks nothing."""
    lines = section(
        "Conduct alerts: advice only, from word matching",
        [f"{item(a.id, a.why)}\n{item(a.excerpt)}" for a in found],
        most=3,
    )
    how = "Check it, then put [drift-ack {} OUTCOME] in your answer. OUTCOME is acted or false-alarm."
    return [*lines, how.format(found[0].id)] if lines else []


def recalled(fam: Fam, prompt: str) -> list[str]:
    if not files.exists(fam.own / "notes.jsonl") and not files.exists(fam.root / "sessions"):
        return []
    from famstore.notes.recall import well_matched

    hits = well_matched(fam, prompt)
    return section(
        "Notes that may apply",
        [f"> {h.kind} {short(h.id)} · {span(h.age)} old · {one_line(h.text, 400)}" for h in hits],
    )
