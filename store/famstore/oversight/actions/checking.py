"""Run a proposal's checks, or a claim's command. The commands are shown before they run."""

from famstore.checks import claims
from famstore.checks.runner import Verdict
from famstore.errors import Refused
from famstore.execution import CarryOn, always
from famstore.fam import settings
from famstore.fam.handles import Operator
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.proposals import logs
from famstore.text import count, short
from famstore.train import evaluation


def _as_whom(operator: Operator) -> str:
    return ", in the sandbox" if settings.load(operator.fam).sandbox.enabled else ", as you"


def evaluate(operator: Operator, reference: str, carry_on: CarryOn = always) -> Preview:
    """Checks that have already run on this commit are run again."""
    seen = logs.find_open(operator.writable(), reference)
    if not (commands := evaluation.commands_of(operator.fam, seen)):
        raise Refused("No check commands are set.", remedy="Add them under [profiles] with `famtui config`.")

    def proceed() -> Report:
        again, shown = seen.evaluation(commands) is not None, (seen.commit, commands)
        _, outcome = evaluation.evaluate(operator, seen.id, again=again, shown=shown, carry_on=carry_on)
        how = outcome.cause or f"They {outcome.verdict}."
        return Report(
            f"Ran the checks of “{seen.summary}”. {how}",
            data={"failed": outcome.verdict is not Verdict.PASSED},
        )

    where = f"On {seen.author}'s commit {short(seen.commit)}, on top of the train{_as_whom(operator)}:"
    lines = (where, *(f"  $ {command}" for command in commands))
    return Preview("Run the checks?", "Run", lines, proceed, is_slow=True)


def spot_check(operator: Operator, reference: str, carry_on: CarryOn = always) -> Preview:
    seen = claims.find(operator.writable(), reference)

    def proceed() -> Report:
        claim = claims.run(operator, seen.id, carry_on)
        failed = claim.state == claims.FAILED
        return Report(f"The claim {claim.state}. {claim.verdict}", data={"failed": failed})

    lines = [
        f"In a scratch checkout of commit {short(seen.commit)}{_as_whom(operator)}:",
        f"  $ {seen.command}",
    ]
    height = seen.command.count("\n") + 1
    if height > 1 or len(seen.command) > 200:  # its end may be off the screen
        size = f"{count(height, 'line')} and {count(len(seen.command), 'character')}"
        lines.insert(0, f"The command has {size}. Read it to its end.")
    warning = f"{seen.author} wrote this command."
    return Preview(f"Check “{seen.summary}”?", "Run", tuple(lines), proceed, (warning,), is_slow=True)
