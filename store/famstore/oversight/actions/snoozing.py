"""Snooze and catch up: hide what the operator has seen, until there is more of it."""

from collections.abc import Sequence

from famstore.disk import files
from famstore.fam.handles import Operator
from famstore.oversight import dismissals, handled
from famstore.oversight.actions.outcomes import Report, for_each
from famstore.oversight.actions.undo import Batch, write_undoably
from famstore.oversight.findings.finding import Finding
from famstore.oversight.reports import brief
from famstore.pipeline import landed
from famstore.text import clock_time


def settle(operator: Operator, findings: Sequence[Finding]) -> None:
    """Hide findings whose fix was a message to the agents. Each comes back if it changes.

    All but an overlap, which may rightly last, also come back if nothing has changed after a while.
    """
    handled.note(operator.fam, *(finding.fingerprint for finding in findings))
    for finding in (finding for finding in findings if finding.kind == "file_overlap"):
        operator.fam.write(dismissals.snoozes(operator.fam) / (finding.fingerprint + dismissals.SETTLED), b"")


def snooze(operator: Operator, findings: Sequence[Finding], *, wake: bool = False) -> Report:
    """Hide each until it changes, or with `wake` put each back on the list."""
    fam, batch = operator.writable(), Batch()

    def snooze_one(finding: Finding) -> str:
        path, what = dismissals.snoozes(fam) / finding.fingerprint, finding.summary
        subject = ("finding", "", finding.actor, what)
        for name in files.names(path.parent):  # its earlier snoozes have ended
            if name != path.name and name.startswith(dismissals.digest(finding.key)):
                files.remove(path.parent / name)
        write_undoably(operator, batch, path, None if wake else "", "wake" if wake else "snooze", subject)
        return f"“{what}” is back on the list." if wake else f"Snoozed “{what}” until it changes."

    return batch.checked(for_each(findings, snooze_one, "Woke" if wake else "Snoozed"))


def catch_up(operator: Operator, until: float) -> Report:
    """Move the mark to the end of the brief that was shown."""
    fam, batch = operator.writable(), Batch()
    landed.record_arrivals(operator)
    until = max(until, brief.mark(fam) or 0)
    when = clock_time(until, fam.clock())
    subject = ("mark", "", "", f"caught up to {when}")
    write_undoably(operator, batch, fam.mark_path, repr(until), "mark", subject)
    return batch.checked(Report(f"Caught up to {when}.", undoable=True, data={"until": until}))
