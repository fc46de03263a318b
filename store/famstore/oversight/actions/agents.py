"""What the operator does to an agent: pause its loop, ack its alerts, and unbind its conversations."""

from collections.abc import Sequence

from famstore.disk import files
from famstore.drift import alerts
from famstore.errors import NotFound, Refused
from famstore.fam import identity, journal
from famstore.fam.handles import Operator
from famstore.loops import status
from famstore.oversight.actions.outcomes import Report, for_each
from famstore.text import count, listed


def toggle_pause(operator: Operator, actors: Sequence[str]) -> Report:
    """Pause them, unless all are paused already, or are kept from answering each other."""
    if not actors:
        raise Refused("This fam has no agents.")
    views = (status.view(operator.fam, actor, alive=True) for actor in actors)
    paused = not all(each and (each.paused or each.status.hushed) for each in views)
    status.set_paused(operator, actors, paused)
    return Report(f"{'Paused' if paused else 'Resumed'} waking for {listed(actors)}.")


def ack_alerts(operator: Operator, chosen: Sequence[alerts.Alert], outcome: alerts.Outcome) -> Report:
    def ack(alert: alerts.Alert) -> str:
        return f"Acked {alerts.ack(operator, alert.id, outcome).id}: {outcome}."

    return for_each(chosen, ack, "Acked", undoable=False)


def forget_conversations(operator: Operator, actors: Sequence[str]) -> Report:
    """Free the conversations that once wrote as these actors, to write as someone else."""
    fam = operator.writable()

    def forget(actor: str) -> str:
        if not (paths := identity.conversations_of(fam, actor)):
            raise NotFound(f"No conversation is tied to {actor}.")
        for path in paths:
            files.remove(path)
        journal.record(operator, "free", "agent", actor, summary=f"the conversations of {actor}")
        return f"Freed {count(len(paths), 'conversation')} of {actor}'s."

    return for_each(actors, forget, "Freed", undoable=False)
