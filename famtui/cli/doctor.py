"""`doctor`: the faults in a fam, and whether each agent's set-up works."""

from collections.abc import Iterator

import click

from famstore.checks.workers.record import NO_DASK
from famstore.disk import files
from famstore.fam import gate, journal, settings
from famstore.fam.handles import Fam
from famstore.oversight.findings.review import review
from famstore.oversight.reports import brief
from famstore.text import clock_time, count, from_home, listed, one_line
from famtui.cli.commands import Guard, check_writable, command
from famtui.cli.output import Reply, quoted
from famtui.cli.status import finding_lines, look


@command(Guard.READ, "doctor")
@click.option("--wake", is_flag=True, help="Also try the checks, and wake each agent, which costs tokens.")
def doctor(fam: Fam, wake: bool) -> Reply:
    """Check the fam and each agent's set-up. Exits 1 if it finds a fault."""
    from famstore.evidence import proof
    from famstore.oversight.actions.enlisting import has_dask
    from famstore.sandbox import lacking
    from famtui.setup.doctor import check_agents, sandbox_fault, wake_agents

    if wake:
        check_writable()
    woken = wake_agents(gate.as_operator(fam)) if wake else {}
    snapshot = look(fam)[1]
    logged = journal.faults(fam, max(fam.clock() - 86400, brief.mark(fam) or 0))
    faults = [
        finding for group in review(snapshot, snapshot.taken_at) for finding in group if finding.is_fault
    ]
    agents = check_agents(fam, woken)
    is_exposed = bool((found := files.status(fam.root)) and found.st_mode & 0o077)
    sandbox, why_not = settings.load(fam).sandbox, sandbox_fault(fam)
    checks = proof.of_trunk(gate.as_operator(fam)) if wake and not why_not else proof.Proof()
    failing = checks.problem if sandbox.enabled and checks.can_pass is False else ""
    number = len(faults) + len(logged) + sum(len(agent.problems) for agent in agents)
    number += sum(map(bool, (why_not, checks.problem, snapshot.read_only)))

    def text() -> Iterator[str]:
        yield f"Fam    {snapshot.name}\nRoot   {fam.root}\n       chosen by {fam.found_by}"
        if snapshot.read_only:
            yield f"!      {snapshot.read_only}"
        if not sandbox.enabled:
            yield "·      The sandbox is off, so agents' code runs as you."
        else:
            yield f"!      {why_not}" if why_not else "✓      The sandbox holds."
            yield from (f"·      {line}" for line in lacking.doubts(sandbox))
        if workers := snapshot.fleet.workers:
            trying = "`famtui worker setup NAME` tries a box." if has_dask() else NO_DASK
            yield f"·      At night, checks go to {listed((each.name for each in workers), 12)}. {trying}"
        if checks.problem:
            yield f"!      {'In the sandbox: ' * bool(failing)}{one_line(checks.problem, 2000)}"
            yield from filter(None, [quoted(checks.output)])
        elif checks.can_pass:
            also = ", and fail when its code is broken" * bool(checks.can_fail)
            yield f"✓      The checks pass on your branch{also}."
        if checks.note:
            yield f"·      {checks.note}"
        if is_exposed:
            yield f"·      Other users can read its mail and runs. To stop that: chmod 700 {from_home(fam.root)}"
        yield "\nAgents" if agents else "\nThere are no agents yet."
        width = max((len(agent.actor) for agent in agents), default=0)
        for agent in agents:
            proof = {
                "woke and acked": agent.woke,
                "called a tool": agent.called_a_tool,
                "committed": agent.committed,
            }
            about = ", ".join(filter(None, [agent.program, agent.worktree, *filter(proof.get, proof)]))
            mark = "!" if agent.problems else "✓" if agent.woke or (agent.program and agent.worktree) else "·"
            yield f"  {mark} {agent.actor:{width}}  {about}".rstrip()
            paying = [f"Who pays: {agent.payer}."] if agent.payer else []
            yield from (f"      {line}" for line in (*agent.problems, *paying, *agent.notes))
        if logged:
            yield "\nFaults in the journal, from the last 24 hours or since you caught up"
            yield from (
                f"  {clock_time(e.ts, snapshot.taken_at)}  {e.kind}: {one_line(e.summary, 400)}"
                for e in logged
            )
        if faults:
            yield "\nFaults"
            yield from finding_lines(faults, snapshot.taken_at)
        yield f"\n{count(number, 'fault')} found." if number else "\nNo fault found."

    data = {
        "root": str(fam.root),
        "chosen_by": fam.found_by,
        "ok": not number,
        "read_only": snapshot.read_only or None,
        "private": not is_exposed,
        "sandbox": {"enabled": sandbox.enabled, "problem": why_not or failing or None},
        "checks": checks,
        "agents": agents,
        "journal": logged,
        "findings": [fault.as_json() for fault in faults],
    }
    return Reply(data, text, 1 if number else 0)
