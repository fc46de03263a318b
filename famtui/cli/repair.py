"""`repair`: after the project or a worktree was moved or deleted."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from famtui.cli.commands import Guard, check_writable, command
from famtui.cli.init import changes_json, step_lines
from famtui.cli.output import Reply


@command(Guard.NONE, "repair", who="the operator")
@click.argument("moved", nargs=-1, metavar="[WORKTREE]...", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Show what comes first, and change nothing.")
def repair(moved: tuple[Path, ...], dry_run: bool) -> Reply:
    """Mend a moved or renamed project, and a moved or deleted worktree.

    Worktrees are looked for beside the project. Name one that is elsewhere.
    """
    from famstore.disk import locks
    from famstore.oversight.snapshot.surveying import survey
    from famstore.team import founding, repairing, worktrees
    from famstore.team.steps import Step, carry_out
    from famtui.harness import setup

    if not dry_run:
        check_writable()
    mending = repairing.relinking(click.get_current_context().find_root().params["root"], moved)
    fam, done = mending.fam, list[Step]()

    def furnishing() -> list[Step]:
        kept = founding.plan([], root=str(fam.root), cwd=mending.main.top)
        places, steps = worktrees.plan(kept, create=False)
        return [*steps, *setup.plan(kept, places).steps]

    with locks.locked(mending.main.common_dir):
        # Each part is planned on what the one before has left.
        for part in (mending.steps.copy, partial(repairing.restoring, mending), furnishing):
            earlier = ["the links and worktrees that were mended first"] if done else []
            done += (steps := part())
            if dry_run and steps:
                break
            carry_out(steps, earlier)
    left = [] if dry_run else [f"{work.actor}: {work.problem}" for work in survey(fam).work if work.problem]

    def text() -> Iterator[str]:
        yield from step_lines(done, dry_run)
        yield from (f"Git still fails for {problem}" for problem in left)
        if not left:
            yield (
                "Nothing to repair."
                if not done
                else "That comes first. Then each worktree gets what it lacks."
                if dry_run
                else f"The fam {fam.name} is whole again."
            )

    data = {"root": str(fam.root), "dry_run": dry_run, "changes": changes_json(done), "problems": left}
    return Reply(data, text, int(bool(left)))
