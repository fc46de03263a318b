"""`status`: the console's opening list, for a pipe or an agent."""

from collections.abc import Iterator

from famstore.fam.handles import Fam
from famstore.oversight.finding import MARKS, Finding, id_of
from famstore.oversight.findings import findings
from famstore.oversight.observer import Observer
from famstore.oversight.snapshot import Snapshot
from famstore.text import count, short, span
from famtui.cli.commands import Guard, command
from famtui.cli.output import Reply, columns


def finding_lines(found: list[Finding], now: float) -> Iterator[str]:
    rows = [
        (
            MARKS[f.severity],
            f.title,
            f.actor,
            short(f.id) if len(f.id) == 32 else "",
            span(now - f.since),
            f.summary,
        )
        for f in found
    ]
    for finding, line in zip(found, columns(rows, "  "), strict=True):
        yield line
        yield from columns([[finding.why]], "      ")
        if len(finding.targets) > 1:  # `release` needs each of them
            yield "      " + " ".join(short(id_of(target)) for target in finding.targets)


def _totals(snapshot: Snapshot) -> dict[str, int]:
    return {
        "unread": sum(len(mailbox.unread) for mailbox in snapshot.mailboxes),
        "reserved": len(snapshot.reservations),
        "open_tasks": len(snapshot.open_tasks),
        "leases": len(snapshot.leases),
        "sessions": len(snapshot.sessions),
    }


@command(Guard.READ, "status --json")
def status(fam: Fam) -> Reply:
    """Show what needs the operator. It changes nothing."""
    snapshot = Observer(fam).snapshot()
    now = snapshot.taken_at
    found, totals = findings(snapshot, now), _totals(snapshot)

    def text() -> Iterator[str]:
        yield f"{snapshot.name}  {fam.root}"
        yield (
            f"{totals['unread']:,} unread, {totals['reserved']:,} reserved, "
            f"{count(totals['open_tasks'], 'open task')}, {count(totals['leases'], 'lease')}, "
            f"{count(totals['sessions'], 'open session')}"
        )
        if snapshot.read_only:
            yield snapshot.read_only
        yield f"\nNeeds you ({len(found)})" if found else "\nNothing needs you."
        yield from finding_lines(found, now)

    data = {
        "root": str(fam.root),
        "name": snapshot.name,
        "read_only": snapshot.read_only or None,
        "totals": totals,
        "findings": [finding.as_json() for finding in found],
    }
    return Reply(data, text)
