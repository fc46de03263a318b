"""The top-level command: the console, or a subcommand found by name."""

from importlib import import_module

import click

from famtui import __version__
from famtui.cli.output import fail

DAILY = "daily"
# Each topic of the help: what it is about, and its commands by module.
TOPICS = {
    DAILY: (
        "An evening and a morning",
        {
            "init": ["init"],
            "doctor": ["doctor"],
            "plan": ["plan"],
            "loop": ["start", "stop"],
            "status": ["status"],
            "train": ["train"],
            "demo": ["demo"],
        },
    ),
    "recovery": (
        "Stuck mail and tasks",
        {"operator": ["release", "dismiss", "forward", "snooze", "caught-up", "unbind", "undo"]},
    ),
    "agents": (
        "Steering them",
        {
            "run": ["run"],
            "permission": ["permission"],
            "loop": ["pause", "resume", "open", "loop"],
            "drift": ["drift"],
        },
    ),
    "work": (
        "The queue and reviews",
        {
            "task": ["task"],
            "proposal": ["proposal"],
            "session": ["session"],
            "check": ["check"],
            "contract": ["contract"],
            "team": ["who-has"],
        },
    ),
    "mail": (
        "Messages and notes",
        {
            "mail": ["send", "show"],
            "team": ["search"],
            "mailbox": ["inbox", "thread", "sent", "group"],
            "note": ["note", "recall"],
        },
    ),
    "upkeep": (
        "Settings and backups",
        {
            "init": ["config", "completion"],
            "repair": ["repair"],
            "worker": ["worker"],
            "lifecycle": ["agent", "backup", "restore", "prune", "uninstall"],
            "topics": ["help"],
        },
    ),
    "programs": (
        "What agents run",
        {
            "mail": ["recv", "peek", "wait", "ack", "nack", "seen"],
            "team": ["intent"],
            "priming": ["prime", "guide", "context", "hook"],
            "agent": ["whoami", "serve"],
        },
    ),
}
_MODULES = {
    name: module for _, modules in TOPICS.values() for module, names in modules.items() for name in names
}


def _names(topic: str) -> list[str]:
    return [name for names in TOPICS[topic][1].values() for name in names]


def write_topic(ctx: click.Context, formatter: click.HelpFormatter, topic: str, most: int) -> None:
    commands = (famtui.get_command(ctx, name) for name in _names(topic))
    with formatter.section(TOPICS[topic][0]):
        formatter.write_dl([(c.name or "", c.get_short_help_str(most)) for c in commands if c])


class _Lazy(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        found = vars(import_module(f"famtui.cli.{_MODULES[cmd_name]}")).values()
        tops = (c for c in found if isinstance(c, click.Command) and not getattr(c, "nested", False))
        return next(c for c in tops if c.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            from famstore.fam.names import suggestion

            ctx.fail(f"No such command {args[0]!r}. {suggestion(args[0], _MODULES, '')}")
        return super().resolve_command(ctx, args)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """It fits 24 lines."""
        formatter.write("Usage: famtui [--root DIR] [--read-only] [--version] [COMMAND]\n")
        formatter.write(f"{self.get_short_help_str(200)} Alone, it opens.\n")
        write_topic(ctx, formatter, DAILY, 68)
        with formatter.section("More, with `famtui help TOPIC`"):
            others = (topic for topic in TOPICS if topic != DAILY)
            formatter.write_dl(
                [(each, f"{TOPICS[each][0]}: {', '.join(_names(each)[:3])}…") for each in others]
            )
        formatter.write("\nExample: famtui demo\n")


@click.group(
    cls=_Lazy,
    invoke_without_command=True,
    subcommand_metavar="[COMMAND]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option("--root", metavar="DIR", help="The fam to look at, if it is not this repo's.")
@click.option("--read-only", is_flag=True, help="Open the console without its actions.")
@click.version_option(__version__, "--version", message="famtui %(version)s")
@click.pass_context
def famtui(ctx: click.Context, root: str | None, read_only: bool) -> None:
    """The console for several coding agents on one repo."""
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
