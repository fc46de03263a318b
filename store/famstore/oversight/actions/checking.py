"""Run a proposal's checks, or a claim's command. The commands are shown before they run."""

from famstore.checkouts.callbacks import CarryOn, always
from famstore.checks import claims
from famstore.errors import Refused
from famstore.fam.handles import Operator
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.proposals import evaluating, logs
from famstore.proposals.gate import FAILING
from famstore.text import count, short


def evaluate(operator: Operator, reference: str, carry_on: CarryOn = always) -> Preview:
    """Checks that have already run on this commit are run again."""
    seen = logs.find_open(operator.writable(), reference)
    if not (commands := evaluating.commands_of(operator.fam, seen)):
        raise Refused("No check commands are set.", remedy="Add them under [profiles] with `famtui config`.")

    def proceed() -> Report:
        again, shown = seen.evaluation(commands) is not None, (seen.commit, commands)
        proposal, _ = evaluating.evaluate(operator, seen.id, again=again, shown=shown, carry_on=carry_on)
        checks = logs.judged(operator.fam, proposal).checks
        return Report(f"Ran the checks of “{seen.summary}”: {checks}.", data={"failed": checks == FAILING})

    where = f"In a clean worktree of {seen.author}'s commit {short(seen.commit)}, as you:"
    lines = (where, *(f"  $ {command}" for command in commands))
    return Preview("Run the checks?", "Run", lines, proceed, is_slow=True)


def spot_check(operator: Operator, reference: str, carry_on: CarryOn = always) -> Preview:
    seen = claims.find(operator.writable(), reference)

    def proceed() -> Report:
        claim = claims.run(operator, seen.id, carry_on)
        failed = claim.state == claims.FAILED
        return Report(f"The claim {claim.state}. {claim.verdict}", data={"failed": failed})

    lines = [f"In a clean worktree of commit {short(seen.commit)}, as you:", f"  $ {seen.command}"]
    height = seen.command.count("\n") + 1
    if height > 1 or len(seen.command) > 200:  # its end may be off the screen
        size = f"{count(height, 'line')} and {count(len(seen.command), 'character')}"
        lines.insert(0, f"The command has {size}. Read it to its end.")
    warning = f"{seen.author} wrote this command."
    return Preview(f"Check “{seen.summary}”?", "Run", tuple(lines), proceed, (warning,), is_slow=True)
