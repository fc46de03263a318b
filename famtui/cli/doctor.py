"""`doctor`: the faults in a fam, and whether each agent's set-up works."""

from collections.abc import Iterator

from famstore.fam.handles import Fam
from famstore.oversight.findings import review
from famstore.text import count
from famtui.cli.commands import Guard, command
from famtui.cli.output import Reply
from famtui.cli.status import finding_lines, look


@command(Guard.READ, "doctor")
def doctor(fam: Fam) -> Reply:
    """Check the fam and each agent's set-up. Exits 1 if it finds a fault."""
    from famtui.harness.checkup import check_agents

    snapshot = look(fam)[1]
    faults = [
        finding for group in review(snapshot, snapshot.taken_at) for finding in group if finding.is_fault
    ]
    agents = check_agents(fam)
    number = len(faults) + sum(len(agent.problems) for agent in agents) + bool(snapshot.read_only)

    def text() -> Iterator[str]:
        yield f"Fam    {snapshot.name}\nRoot   {fam.root}\n       chosen by {fam.found_by}"
        if snapshot.read_only:
            yield f"!      {snapshot.read_only}"
        yield "\nAgents" if agents else "\nThere are no agents yet."
        for agent in agents:
            about = ", ".join(filter(None, [agent.program, agent.worktree]))
            yield f"  {'!' if agent.problems else '✓' if not agent.notes else '·'} {agent.actor}  {about}".rstrip()
            yield from (f"      {line}" for line in (*agent.problems, *agent.notes))
        if faults:
            yield "\nFaults"
            yield from finding_lines(faults, snapshot.taken_at)
        yield f"\n{count(number, 'fault')} found." if number else "\nNo fault found."

    data = {
        "root": str(fam.root),
        "chosen_by": fam.found_by,
        "ok": not number,
        "read_only": snapshot.read_only or None,
        "agents": agents,
        "findings": [fault.as_json() for fault in faults],
    }
    return Reply(data, text, 1 if number else 0)
