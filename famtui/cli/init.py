"""Setting up: `init`, `config` and shell completion."""

import shlex
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from famstore.errors import Refused
from famstore.fam import settings
from famstore.fam.handles import Operator
from famstore.programs import NAMES
from famstore.text import listed
from famtui.cli.commands import Guard, check_writable, command, given_root
from famtui.cli.output import Reply

if TYPE_CHECKING:
    from famstore.team.founding import Founding
    from famstore.team.steps import Step
    from famstore.team.worktrees import Workplace
    from famtui.setup.registration import Initialised


def step_lines(steps: "list[Step]", dry_run: bool) -> Iterator[str]:
    for (action, path), same in groupby(steps, lambda step: (step.action, step.path)):
        yield f"  {'would ' + action if dry_run else action + 'd'} {path}"
        yield from (f"      {step.what}" for step in same)


def changes_json(steps: "list[Step]") -> list[dict[str, object]]:
    return [{"action": s.action, "path": str(s.path), "what": s.what} for s in steps]


def _by_hand(done: "Initialised") -> Iterator[str]:
    from famtui.programs.site import SERVER, holds_a_path, own_command

    for program, config in done.left_alone:
        data = config.place.read(config.path) or b""
        if holds_a_path(text := data.decode(errors="replace")):
            yield f"{config.path} has a path of this machine in it, and git tracks it. Take famtui's entry out."
        elif SERVER not in text and "hooks" in config.path:
            yield (
                f"Git tracks {config.path}, so it is left alone. Started by hand, {program.title} won't "
                "hear of new mail until you add a hook there that runs `famtui hook`."
            )
        elif SERVER not in text and ".claude/" not in config.path:
            yield (
                f"Git tracks {config.path}, so it is left alone. A loop doesn't need it. To start {program.title} "
                f"by hand too: {program.by_hand} {shlex.join([*own_command(), 'serve'])}"
            )


def _next_steps(founding: "Founding", places: "dict[str, Workplace]") -> Iterator[str]:
    from famstore.permissions.autonomy import Grants
    from famstore.team import test_command
    from famtui import programs
    from famtui.programs.site import own_command
    from famtui.setup import registration, requirements
    from famtui.setup.doctor import sandbox_fault

    chosen = settings.load(founding.fam)
    if founding.agents and (fault := sandbox_fault(founding.fam)):
        yield fault
    if not founding.agents:
        yield "Add agents: famtui init --agents claude,codex --worktrees"
    for agent, site in registration.sites(founding, places):
        yield from requirements.botfam_servers(site)
        if agent.program:
            program = programs.of(replace(chosen.agent(agent.name), program=agent.program))
            trust = program.trust(
                site, Grants("", chosen.agent(agent.name).allow, is_confined=chosen.sandbox.enabled)
            )
            yield from filter(
                None, [requirements.missing(program), trust.step if trust and trust.is_needed else None]
            )
    if founding.how == "adopted":
        yield "Before any loop, switch each agent from botfam's MCP server to famtui's: they can't share a mailbox."
    if unknown := [
        agent.name for agent in founding.agents if not (agent.program or chosen.agent(agent.name).exec)
    ]:
        yield (
            f"No program is known for {listed(unknown)}. Name one (famtui init --agents {unknown[0]}:claude), "
            "set its `exec` to a command of yours (famtui config), or "
            f"have any MCP client run `{shlex.join([*own_command(), 'serve'])}` in the agent's worktree."
        )
    if homeless := [agent.name for agent in founding.agents if agent.name not in places]:
        yield f"A worktree is what tells agents apart. Give {listed(homeless)} one: famtui init --worktrees"
    levels = {a.name: a.autonomy or chosen.agent(a.name).autonomy for a in founding.agents if a.program}
    if unset := [name for name, level in levels.items() if not level]:
        granting = f"famtui init --agents {','.join(unset)} --autonomy work"
        yield f"To let {listed(unset)} edit, test and commit: {granting}"
    if "work" in levels.values() and not (founding.checks.command or chosen.has_checks):
        yield "Name your test command under [profiles.default], so that agents may run it: famtui config"
    installed = [name for name in ("node_modules", ".venv") if (founding.main.top / name).is_dir()]
    if places and installed and not (chosen.worktrees.setup or founding.checks.setup):
        such_as = f", such as `{usual}`" if (usual := test_command.offer(founding.main.top).setup) else ""
        yield f"Worktrees and checks have no {listed(installed)}. Set [worktrees] setup{such_as}: famtui config"
    if levels:
        yield "Prove that the checks and each agent can work: famtui doctor --wake"
    yield "Open the console: famtui"


def _granted_lines(founding: "Founding") -> Iterator[str]:
    may = {"work": "edit, test and commit in its own worktree", "mail": "use only famtui's tools"}
    for level, words in may.items():
        if names := [name for name, granted in founding.granted.items() if granted == level]:
            yield f'{listed(names, 12)} may {"each " * (len(names) > 1)}{words} (autonomy = "{level}").'
    if founding.checks.setup:
        yield f"Each new checkout is set up with `{founding.checks.setup}`."
    if founding.checks.command:
        yield f"Proposals are checked with `{founding.checks.command}`. `famtui config` changes that."


@command(Guard.NONE, "init --agents ada:claude,bo:codex --worktrees")
@click.option(
    "--agents",
    multiple=True,
    metavar="NAME[:PROGRAM[:ROLE]],...",
    help=f"Add these. Programs: {', '.join(NAMES)}.",
)
@click.option("--worktrees", "with_worktrees", is_flag=True, help="Give each agent a worktree and a branch.")
@click.option(
    "--autonomy",
    type=click.Choice(["work", "mail"]),
    help="What these agents may do alone. [default for a new one: work]",
)
@click.option("--join", is_flag=True, help="Add this copy of the repo to its fam. For the operator.")
@click.option("--separate", metavar="NAME", help="Give this copy of the repo a fam of its own.")
@click.option(
    "--afresh", is_flag=True, help="Start again, though the repo's fam can't be found. For the operator."
)
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
def init(
    agents: tuple[str, ...],
    with_worktrees: bool,
    autonomy: str | None,
    join: bool,
    separate: str | None,
    afresh: bool,
    dry_run: bool,
) -> Reply:
    """Start this repo's fam, or add to it. A second run changes nothing."""
    from famstore.mail.addressing import split
    from famstore.team import founding as founder
    from famtui.setup import registration

    if join and separate is not None:
        raise click.UsageError("Give --join or --separate, not both.")
    if not dry_run:
        check_writable()
    root = given_root()
    recruits = [founder.parse_recruit(text) for text in split(agents)]
    found = partial(
        founder.plan, recruits, root=root, join=join, separate=separate, autonomy=autonomy, afresh=afresh
    )
    founding, places, steps, _ = done = registration.initialise(
        found, with_worktrees=with_worktrees, dry_run=dry_run
    )
    afterwards = list(dict.fromkeys([*_by_hand(done), *_next_steps(founding, places)]))

    def text() -> Iterator[str]:
        how = "Using" if founding.how == "kept" else founding.how.capitalize()
        yield f"{'Dry run for' if dry_run else how} the fam {founding.name} at {founding.fam.root}\n"
        yield from step_lines(steps, dry_run)
        if not steps:
            yield "Nothing to change."
        if granted := list(_granted_lines(founding)):
            yield "\n".join(["", *granted])
        yield "\nNext:"
        yield from (f"  {number}. {step}" for number, step in enumerate(afterwards, 1))

    data = {
        "root": str(founding.fam.root),
        "name": founding.name,
        "dry_run": dry_run,
        "agents": [
            {"name": a.name, "program": a.program or None, "role": a.role or None}
            | {"autonomy": a.autonomy or settings.load(founding.fam).agent(a.name).autonomy or None}
            | {"worktree": str(places[a.name].top) if a.name in places else None}
            for a in founding.agents
        ],
        "changes": changes_json(steps),
        "checks": [founding.checks.command] * bool(founding.checks.command),
        "setup": founding.checks.setup or None,
        "junit": founding.checks.junit or None,
        "next": afterwards,
    }
    return Reply(data, text)


@command(Guard.OPERATOR, "config", reports=False)
def config(operator: Operator) -> Reply:
    """Edit the fam's settings in $EDITOR."""
    from famstore.team.founding import settings_template

    fam = operator.writable()
    path = settings.path(fam)
    if not path.exists():
        fam.write(path, settings_template().encode())
    try:
        click.edit(filename=str(path))
    except click.ClickException as error:
        raise Refused(f"{error.message}.", remedy=f"Set EDITOR, or edit {path} yourself.") from error
    if problems := settings.load(fam).problems:
        raise Refused(f"{path}: {' '.join(problems)}", remedy="Until it is corrected, the default applies.")
    return Reply(None, f"The settings in {path} are valid.")


@command(Guard.NONE, "completion zsh > ~/.zfunc/_famtui", reports=False)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> Reply:
    """Print the script that completes commands, names and sessions in your shell."""
    from click.shell_completion import get_completion_class

    kind, root = get_completion_class(shell), click.get_current_context().find_root().command
    assert kind
    return Reply(None, kind(root, {}, "famtui", "_FAMTUI_COMPLETE").source())
