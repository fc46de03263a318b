"""How a command is declared: with a guard class and an example.

The guard decides which handle the command's function is given, so a command can't forget its check.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import TYPE_CHECKING, Any, cast

import click

from famstore.disk import codec
from famstore.errors import Damaged, MessageRefused, Refused
from famstore.fam import gate, identity, names, presence, roots
from famstore.fam.handles import Agent, Fam
from famstore.fam.records import check_payload
from famstore.text import headline, one_line, parse_duration
from famtui.cli.output import YES, Reply, ask, fail, warn

if TYPE_CHECKING:
    from famstore.execution import UiCallbacks
    from famstore.oversight.actions.outcomes import Outcome

_SHIELD = "\0"  # no argument can hold it


class Guard(Enum):
    NONE = "anyone, even outside a fam"
    TERMINAL = "the operator, even outside a fam"
    READ = "anyone"
    WRITE = "an agent, or the operator"
    AGENT = "an agent"
    OPERATOR = "the operator"


def given_root() -> str | None:
    return cast(str | None, click.get_current_context().find_root().params["root"])


def is_read_only() -> bool:
    return bool(click.get_current_context().find_root().params["read_only"])


def open_fam() -> Fam:
    return roots.open_fam(given_root())


def fam_if_any() -> Fam | None:
    """For a command that also works outside a fam."""
    try:
        return open_fam()
    except roots.NoFam:
        return None


def ending_cleanly() -> Callable[[int], bool]:
    """For a long child process: a signal to us ends it and cleans up, where it would have left it running."""
    import signal

    signalled: list[int] = []
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signalled.append(number))
    return lambda pid: not signalled


def check_writable() -> None:
    if is_read_only():
        raise Refused("This command writes, and famtui was started read-only.")


def misspelling(fam: Fam, name: str | None) -> Refused | None:
    """What to raise if a filter on this name finds nothing. botfam lets names off the roster write too."""
    known = [*fam.agents(), names.OPERATOR] if name else []
    if not name or name in known or not (near := names.nearest(name, known)):
        return None
    return Refused(f"{one_line(name, 70)} is not in this fam.", remedy=f"Did you mean {near}?")


def wants_json() -> bool:
    return bool(click.get_current_context().meta["json"])


def _handle(guard: Guard, piped: bool) -> list[object]:
    if guard in (Guard.TERMINAL, Guard.OPERATOR):
        gate.check_terminal()
    if guard in (Guard.NONE, Guard.TERMINAL):
        return []
    if guard is not Guard.READ:
        check_writable()
    if guard is Guard.OPERATOR:
        return [gate.as_operator(open_fam())]
    fam = open_fam()
    if guard is not Guard.READ:
        return [identity.as_agent(fam) if guard is Guard.AGENT else identity.as_caller(fam, piped=piped)]
    if conflict := identity.identify(fam).conflict:
        warn(f"famtui: {conflict}")
    return [fam]


def _takes_text(command: click.Command) -> bool:
    return any(isinstance(param, click.Argument) and param.type is click.STRING for param in command.params)


def _is_text(word: str, command: click.Command) -> bool:
    """As "- fixed the parser" is, though it starts like an option."""
    options = [name for param in command.params if isinstance(param, click.Option) for name in param.opts]
    is_an_option = word.partition("=")[0] in options or word[:2] in options
    return word.startswith("-") and len(word.split()) > 1 and not is_an_option


def _unshielded(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_unshielded, value))
    return value.removeprefix(_SHIELD) if isinstance(value, str) else value


@contextmanager
def _placing_options(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.NoSuchOption as error:
        usage = {"--root": "--root DIR", "--read-only": "--read-only"}.get(error.option_name)
        if usage is None and isinstance(ctx.command, Command) and _takes_text(ctx.command):
            ctx.fail(f"{error.format_message()} If that is your text, put -- before it, after any options.")
        if usage is None:
            raise
        words = ctx.command_path.removeprefix(ctx.find_root().command_path)
        ctx.fail(f"{error.option_name} goes before the command: famtui {usage}{words}")


class _Group(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _placing_options(ctx):
            return super().parse_args(ctx, args)


class Command(click.Command):
    guard: Guard
    example: str
    nested = False
    who = ""
    """Who may run it, for the manual. Some commands check more than their guard does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        takes_a_value = {
            name
            for param in self.params
            if isinstance(param, click.Option) and not param.is_flag
            for name in param.opts
        }
        shielded = [
            _SHIELD + word
            if _takes_text(self) and before not in takes_a_value and _is_text(word, self)
            else word
            for before, word in zip(["", *args], args, strict=False)
        ]
        with _placing_options(ctx):
            rest = super().parse_args(ctx, shielded)
        ctx.params = {name: _unshielded(value) for name, value in ctx.params.items()}
        return rest

    def invoke(self, ctx: click.Context) -> None:
        as_json = ctx.meta["json"] = ctx.params.pop("json", False)
        assert self.callback
        try:
            handle = _handle(self.guard, "-" in ctx.params.values())
            reply = self.callback(*handle, **ctx.params)
            for agent in (each for each in handle if isinstance(each, Agent) and each.has_written):
                with presence.at_the_cli(agent.fam, agent.name):
                    pass
            if reply is not None:
                reply.print(as_json)
        except Refused as refusal:
            fail(refusal, as_json=as_json)
        except BrokenPipeError:
            sys.exit(1)
        except OSError as error:
            where = f" ({error.filename})" if error.filename else ""
            fail(Refused(f"{error.strerror or error}{where}."), as_json=as_json)
        ctx.exit(reply.code if reply else 0)


def command(
    guard: Guard,
    example: str,
    *,
    name: str | None = None,
    under: click.Group | None = None,
    reports: bool = True,
    who: str = "",
) -> Callable[[Callable[..., Reply | None]], Command]:
    def declare(function: Callable[..., Reply | None]) -> Command:
        own_name = name or function.__name__.strip("_").replace("_", "-")
        made = click.command(own_name, cls=Command, epilog=f"\b\nExample:\n  famtui {example}")(function)
        made.guard, made.example, made.who = guard, example, who or guard.value
        if reports:
            made.params.append(click.Option(["--json"], is_flag=True, help="Print one JSON document."))
        if under:
            made.nested = True
            under.add_command(made)
        return made

    return declare


def group(name: str, description: str, example: str) -> click.Group:
    return _Group(name, help=description, epilog=f"\b\nExample:\n  famtui {example}")


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return parse_duration(str(value))
        except Refused as refusal:
            self.fail(str(refusal), param, ctx)


def text_from(given: str | None) -> str:
    """An argument, or stdin if it is `-`. No more than the limit is ever read."""
    if given != "-":
        return given or ""
    data = sys.stdin.buffer.read(2 * codec.MAX_VALUE + 3) if sys.stdin else b""
    if len(data) > 2 * codec.MAX_VALUE + 2:
        raise codec.too_large("text")
    try:
        return codec.decode_text(data).removesuffix("\n")
    except Damaged as damage:
        raise Refused(f"The input can't be read: {damage.cause}.", remedy="Give it as UTF-8.") from damage


def json_from(given: str | None, what: str) -> object:
    if given is None:
        return None
    try:
        return codec.decode(text_from(given).encode(errors="surrogateescape"))
    except Damaged as damage:
        limit = f" (the limit is {codec.MAX_DEPTH} levels)" if "nested" in damage.cause else ""
        raise Refused(
            f"The {what} can't be read: {damage.cause}{limit}.", remedy='Give JSON, such as {"text": "..."}.'
        ) from damage


def payload_from(text: str | None, given: str | None, what: str = "payload") -> codec.Json:
    """A JSON object from an option, with TEXT as its `text`."""
    if text is None and given is None:
        raise click.UsageError(f"Give TEXT or --{what}.")
    payload = {} if given is None else check_payload(json_from(given, what), what)
    if text is not None:
        payload["text"] = text_from(text)
        if given is None and not payload["text"].strip():
            raise Refused("The text is empty.", remedy="Say something in it.")
    return payload


yes_option = click.option("--yes", "-y", is_flag=True, help="Don't ask first.")


message_option = click.option(
    "--message", "-m", metavar="TEXT", help="The commit's message, in place of famtui's."
)


def callbacks() -> "UiCallbacks":
    from famstore.execution import UiCallbacks

    return UiCallbacks(ending_cleanly(), lend_terminal=lambda why, run: run())


def _edited(message: str) -> str:
    try:
        return click.edit(f"{message}\n") or message
    except click.ClickException as error:
        raise Refused(f"{error.message}.", remedy="Set EDITOR, or give --message.") from error


def carried_out(outcome: "Outcome", yes: bool = False) -> Reply:
    """Take an operator's action through its previews. With `yes`, their warnings are still printed."""
    from famstore.oversight.actions.outcomes import Preview

    told: set[str] = set()
    while isinstance(outcome, Preview):
        if yes and not told.issuperset(outcome.warnings):
            warn("\n".join(f"! {each}" for each in outcome.warnings if each not in told))
            told.update(outcome.warnings)
        elif not yes:
            picked = (
                f"Picked: {each}" for index, each in enumerate(outcome.options) if index in outcome.picked
            )
            message = [f"Message (e edits it): {headline(outcome.message)}"] if outcome.reworded else []
            warn(
                "\n".join([*outcome.lines, *picked, *message, *(f"  ! {each}" for each in outcome.warnings)])
            )
            if (answer := ask(f"{outcome.title} [y/N]")) == "e" and outcome.reworded:
                outcome = outcome.reworded(_edited(outcome.message))
                continue
            if outcome.proceeds_on_no and outcome.other and answer in YES:
                outcome = outcome.other[1]()
                continue
            if answer not in YES and not outcome.proceeds_on_no:
                raise Refused("Cancelled.")
        try:
            outcome = outcome.proceed()
        except MessageRefused as refusal:
            raise Refused(refusal.cause, remedy="Give another with --message.") from refusal
    if outcome.afterwards:
        outcome = outcome.followed_by(outcome.afterwards(callbacks()))
    data = {"summary": outcome.summary, "refused": outcome.refused, **outcome.data}
    return Reply(data, "\n".join([outcome.summary, *outcome.refused]), 1 if outcome.refused else 0)
