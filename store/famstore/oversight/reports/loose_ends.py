"""What a session leaves unsettled. The operator is told before closing it."""

from collections.abc import Sequence

from famstore.checks import claims
from famstore.sessions.session import Session
from famstore.text import count, listed, one_line, short


def loose_ends(seen: Session, doubtful: Sequence[claims.Claim]) -> list[str]:
    ends = ["Nobody wrote a closeout."] if seen.closeout is None else []
    if seen.since_closeout:
        ends.append(f"{count(seen.since_closeout, 'entry', 'entries')} came after the closeout.")
    for entry in seen.open_handoffs():
        if entry.handoff:
            ends.append(f"Nobody followed up {entry.actor}'s handoff: {one_line(entry.handoff.task, 100)}")
    if silent := seen.silent_participants():
        ends.append(f"{listed(silent)} never wrote.")
    for claim in claims.cited_in((entry.body for entry in seen.entries), doubtful) if doubtful else ():
        ends.append(f"The cited claim {short(claim.id)} is {claim.state}: {claim.summary}")
    if seen.damaged_lines:
        ends.append(f"The log has {count(len(seen.damaged_lines), 'damaged line')}, marked in the minutes.")
    return ends
