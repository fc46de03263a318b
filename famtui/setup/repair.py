"""Mending a fam's links and worktrees, and then giving each worktree the set-up that it lacks."""

from functools import partial

from famstore.disk import locks
from famstore.fam import registry
from famstore.fam.handles import Fam, Operator
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.oversight.snapshot.surveying import survey
from famstore.team import founding, repairing, worktrees
from famstore.team.steps import Step, carry_out
from famstore.text import from_home
from famtui.setup import registration


def mend(mending: repairing.Repair, *, dry_run: bool = False) -> list[Step]:
    """Each part is planned on what the one before has left, so a dry run gives only the first."""
    done = list[Step]()

    def provisioning() -> list[Step]:
        kept = founding.plan([], root=str(mending.fam.root), cwd=mending.main.top)
        places, steps = worktrees.plan(kept, create=False)
        return [*steps, *registration.plan(kept, places).steps]

    with locks.locked(mending.main.common_dir):
        for part in (mending.steps.copy, partial(repairing.restoring, mending), provisioning):
            earlier = ["the links and worktrees that were mended first"] if done else []
            done += (steps := part())
            if dry_run and steps:
                break
            carry_out(steps, earlier)
    return done


def problems(fam: Fam) -> list[str]:
    return [f"{work.actor}: {work.problem}" for work in survey(fam).work if work.problem]


def preview(operator: Operator) -> Preview:
    fam = operator.writable()
    planned = partial(repairing.relinking, str(fam.root), (), registry.operator_checkout(fam).top)

    def proceed() -> Report:
        mend(planned())
        left = problems(fam)
        return Report(
            f"Git still fails for {left[0]}" if left else "The worktrees are whole again.",
            data={"failed": bool(left)},
        )

    lines = tuple(f"{from_home(step.path)}: {step.what}" for step in mend(planned(), dry_run=True)) or (
        "There is nothing that famtui can mend.",
    )
    return Preview("Repair the worktrees?", "Repair", lines, proceed, is_slow=True)
