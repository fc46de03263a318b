"""`agent remove`, `backup`, `restore`, `prune` and `uninstall`."""

from pathlib import Path

import click

from famstore.errors import Refused
from famstore.fam.handles import Operator
from famstore.text import from_home
from famtui.cli import completing
from famtui.cli.commands import (
    Duration,
    Guard,
    carried_out,
    check_writable,
    command,
    given_root,
    group,
    yes_option,
)
from famtui.cli.output import Reply

agent = group("agent", "Change the roster. `famtui init --agents NAME` adds to it.", "agent remove cy")
_file = click.argument("file", type=click.Path(path_type=Path))


@command(Guard.OPERATOR, "agent remove cy", under=agent)
@click.argument("name", shell_complete=completing.actors)
@yes_option
def remove(operator: Operator, name: str, yes: bool) -> Reply:
    """Take an agent off the roster. Its tasks go back to the queue, and its history stays."""
    from famstore.oversight.lifecycle import removing

    return carried_out(removing.remove(operator, name), yes)


@command(Guard.OPERATOR, "backup ~/acme-fam.tar.gz")
@_file
@yes_option
def backup(operator: Operator, file: Path, yes: bool) -> Reply:
    """Write the fam and its commits to one file, even while agents run."""
    from famstore.oversight.lifecycle import backups

    return carried_out(backups.back_up(operator, file), yes)


@command(Guard.TERMINAL, "restore ~/acme-fam.tar.gz", who=Guard.OPERATOR.value)
@_file
@yes_option
def restore(file: Path, yes: bool) -> Reply:
    """Restore a backup for the repo that you are in, on any machine."""
    from famstore.oversight.lifecycle import restoring
    from famstore.team import founding
    from famtui.setup import registration

    check_writable()
    if given_root():
        raise Refused(
            "A backup is restored for a repo, and not to a folder.",
            remedy="Run it in the repo, with no --root.",
        )
    with restoring.restoring(file) as preview:
        reply = carried_out(preview, yes)
    assert isinstance(reply.data, dict)
    root = reply.data["root"]
    try:
        made = registration.initialise(
            lambda: founding.plan([], root=root), with_worktrees=bool(reply.data["worktrees"])
        )
    except Refused as refusal:
        raise Refused(
            f"{reply.data['summary']} But its agents are not set up: {refusal.cause}",
            remedy="Mend that, and run `famtui init --worktrees`.",
        ) from refusal
    places = (f"  {actor} works in {from_home(place.top)}" for actor, place in made.places.items())
    return Reply(reply.data, "\n".join([reply.data["summary"], *places]))


@command(Guard.OPERATOR, "prune --older-than 90d")
@click.option(
    "--older-than", type=Duration(), default="30d", show_default=True, help="For runs and requests."
)
@click.option("--forget", metavar="ID", help="Instead, let go of a withdrawn or dropped change's commits.")
@yes_option
def prune(operator: Operator, older_than: float, forget: str | None, yes: bool) -> Reply:
    """Delete caches, old runs' transcripts, and the git refs of merged work."""
    from famstore.oversight.lifecycle import forgetting, pruning

    if forget is not None:
        return carried_out(forgetting.forget(operator, forget), yes)
    return carried_out(pruning.prune(operator, older_than), yes)


@command(Guard.OPERATOR, "uninstall")
@yes_option
def uninstall(operator: Operator, yes: bool) -> Reply:
    """Take out every hook, server entry and exclude line that famtui added."""
    from famtui.setup import uninstall

    return carried_out(uninstall.uninstall(operator), yes)
