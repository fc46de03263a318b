"""`repair`: after the project or a worktree was moved or deleted."""

from collections.abc import Iterator
from pathlib import Path

import click

from famtui.cli.commands import Guard, check_writable, command, given_root
from famtui.cli.init import changes_json, step_lines
from famtui.cli.output import Reply


@command(Guard.NONE, "repair", who="the operator")
@click.argument("moved", nargs=-1, metavar="[WORKTREE]...", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Show what comes first, and change nothing.")
def repair(moved: tuple[Path, ...], dry_run: bool) -> Reply:
    """Mend a moved or renamed project, and a moved or deleted worktree.

    Worktrees are looked for beside the project. Name one that is elsewhere.
    """
    from famstore.team import repairing
    from famtui.setup import repair

    if not dry_run:
        check_writable()
    mending = repairing.relinking(given_root(), moved)
    fam, done = mending.fam, repair.mend(mending, dry_run=dry_run)
    left = [] if dry_run else repair.problems(fam)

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
