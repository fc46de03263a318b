"""The top-level command: the console, or a subcommand found by name."""

from importlib import import_module

import click

from famtui import __version__
from famtui.cli.output import fail

# Help section, module, and the commands in it.
SECTIONS = {
    "Yours, each day": {
        "init": ["init"],
        "plan": ["plan"],
        "loop": ["start", "stop"],
        "status": ["status"],
        "train": ["train"],
        "doctor": ["doctor"],
        "demo": ["demo"],
    },
    "Yours, now and then": {
        "run": ["run"],
        "permission": ["permission"],
        "loop": ["pause", "resume", "open", "loop"],
        "operator": ["release", "dismiss", "forward", "snooze", "caught-up", "unbind", "undo"],
        "init": ["config", "completion"],
        "repair": ["repair"],
        "lifecycle": ["agent", "backup", "restore", "prune", "uninstall"],
    },
    "For you and the agents": {
        "mail": ["send", "show"],
        "mailbox": ["inbox", "thread", "sent", "group"],
        "task": ["task"],
        "proposal": ["proposal"],
        "session": ["session"],
        "check": ["check"],
        "contract": ["contract"],
        "drift": ["drift"],
        "note": ["note", "recall"],
        "team": ["search", "who-has"],
    },
    "For the agents and their programs": {
        "mail": ["recv", "peek", "wait", "ack", "nack", "seen"],
        "team": ["intent"],
        "priming": ["prime", "guide", "context", "hook"],
        "agent": ["whoami", "serve"],
    },
}
_MODULES = {
    name: module for section in SECTIONS.values() for module, names in section.items() for name in names
}


class _Lazy(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        found = vars(import_module(f"famtui.cli.{_MODULES[cmd_name]}")).values()
        return next(c for c in found if isinstance(c, click.Command) and c.name == cmd_name and _is_top(c))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            from famstore.fam.names import suggestion

            ctx.fail(f"No such command {args[0]!r}. {suggestion(args[0], _MODULES, '')}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, modules in SECTIONS.items():
            commands = (self.get_command(ctx, name) for names in modules.values() for name in names)
            with formatter.section(title):
                formatter.write_dl([(c.name or "", c.get_short_help_str(80)) for c in commands if c])


def _is_top(command: click.Command) -> bool:
    return not getattr(command, "nested", False)


@click.group(
    cls=_Lazy,
    invoke_without_command=True,
    subcommand_metavar="[COMMAND]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nExample:\n  famtui demo",
)
@click.option("--root", metavar="DIR", help="The fam to look at, if it is not this repo's.")
@click.option("--read-only", is_flag=True, help="Open the console without its actions.")
@click.version_option(__version__, "--version", message="famtui %(version)s")
@click.pass_context
def famtui(ctx: click.Context, root: str | None, read_only: bool) -> None:
    """The console for a fam: coding agents that share one repo. With no command, it opens.

    Exit status: 0 done, 1 refused or failed, 2 wrong usage, 3 nothing there.
    """
    if root == "":
        raise click.BadParameter("it is empty.", param_hint="--root")
    if ctx.invoked_subcommand is None:
        ctx.exit(_console(root, read_only))


def _console(root: str | None, read_only: bool) -> int:
    from famstore.errors import Refused
    from famstore.fam import gate, roots

    try:
        gate.check_terminal()
        try:
            operator, why_not = gate.as_operator(roots.open_fam(root)), ""
        except roots.NoFam as refusal:
            operator, why_not = None, refusal.cause
    except Refused as refusal:
        fail(refusal, as_json=False)
    from famtui.console.app import run

    return run(operator, read_only=read_only, why_no_fam=why_not)
