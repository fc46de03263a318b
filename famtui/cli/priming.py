"""What an agent knows: `prime`, the guides, its saved context, and the hook."""

import click

from famstore.errors import Refused
from famstore.fam import identity
from famstore.fam.handles import Agent, Fam
from famstore.fam.names import OPERATOR
from famstore.prompting import context as contexts
from famstore.prompting import texts
from famstore.text import headline, local
from famtui.cli.commands import Guard, command, group, text_from
from famtui.cli.output import NOTHING_THERE, Reply, columns


def _reader(fam: Fam) -> str:
    if (name := identity.identify(fam).require_name()) == OPERATOR:
        raise Refused("This shows an agent its own state.", remedy="Run it in that agent's worktree.")
    return fam.check_member(name)


@command(Guard.READ, "prime", who=Guard.AGENT.value)
def prime(fam: Fam) -> Reply:
    """Tell you who you are, who the team is, and where your work stands."""
    from famstore.prompting.prime import prime as primed

    made = primed(fam, _reader(fam))
    return Reply(made.data, made.text)


@command(Guard.NONE, "guide mailbox")
@click.argument("name", type=click.Choice(list(texts.GUIDES)))
def guide(name: str) -> Reply:
    """Print a short guide for agents."""
    return Reply({"name": name, "text": texts.guide(name)}, texts.guide(name))


@command(Guard.NONE, "hook < event.json", reports=False)
def hook() -> None:
    """Answer an agent program's hook. `init` installs it, and it always exits 0."""
    from famtui.hook.entry import main

    main()


context = group("context", "Your notes to your future self. Every version is kept.", "context show")
_version = click.argument("version", type=click.IntRange(1), required=False)


@command(Guard.AGENT, 'context save "Parser done. Next: quoted commas."', under=context)
@click.argument("text", default="-")
def save(agent: Agent, text: str) -> Reply:
    """Save a new version, from TEXT or stdin."""
    saved = contexts.save(agent, text_from(text))
    return Reply(saved, f"Saved version {saved.version}.")


@command(Guard.READ, "context show", under=context, who=Guard.AGENT.value)
@_version
def show(fam: Fam, version: int | None) -> Reply:
    """Print the latest version, or an earlier one."""
    saved = contexts.show(fam, _reader(fam), version)
    return Reply(saved, saved.text) if saved else Reply(None, "Nothing is saved.", NOTHING_THERE)


@command(Guard.READ, "context history", under=context, who=Guard.AGENT.value)
@click.option(
    "--limit", type=click.IntRange(1), default=50, show_default=True, metavar="N", help="The latest N."
)
def history(fam: Fam, limit: int) -> Reply:
    """List the versions, newest first."""
    versions = contexts.history(fam, _reader(fam), limit)
    rows = [(str(saved.version), local(saved.ts), headline(saved.text, 80)) for saved in versions]
    return Reply(versions, lambda: columns(rows) or ["Nothing is saved."])


@command(Guard.AGENT, "context restore 3", under=context)
@_version
def restore(agent: Agent, version: int | None) -> Reply:
    """Make an earlier version the latest: VERSION, or the one before."""
    saved = contexts.restore(agent, version)
    return Reply(saved, f"Restored as version {saved.version}.")
