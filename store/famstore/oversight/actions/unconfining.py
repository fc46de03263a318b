"""Turning the sandbox off, where nothing can make it work."""

from famstore.fam import journal, settings
from famstore.fam.handles import Operator
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.sandbox import probe
from famstore.team import steps

_AT_RISK = (
    "Without it, the agents' tests and your checks run their code as you. That code could read your keys, delete "
    "your files, move your branches and speak as another agent. If this machine is a container or a VM that holds "
    "nothing else of yours, that may be safe enough."
)


def _turn_off(operator: Operator) -> Report:
    def change(text: str) -> str:
        (document := steps.parse_toml(text)).setdefault("sandbox", {})["enabled"] = False
        return document.as_string()

    path = settings.path(operator.writable())
    steps.carry_out(steps.edit("", path, steps.read_existing(path), change))
    journal.record(operator, "edit", "fam", summary="turned the sandbox off")
    return Report("The settings now have `enabled = false` under [sandbox].")


def offer(operator: Operator) -> Preview | None:
    """None if it works, or is off. Where a step would mend it, that is raised."""
    try:
        if settings.load(operator.fam).sandbox.enabled:
            probe.require(operator.fam)
    except probe.Unavailable as refusal:
        if refusal.remedy:
            raise
        lines = (f"{refusal.cause} No step is known that mends that here.", _AT_RISK)
        return Preview("Turn the sandbox off for this fam?", "Turn off", lines, lambda: _turn_off(operator))
    return None
