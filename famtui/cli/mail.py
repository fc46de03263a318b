"""Sending and receiving mail."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import click

from famstore.disk import codec
from famstore.fam import identity, presence
from famstore.fam.handles import Fam, Writer
from famstore.fam.records import SUMMARY_KEYS
from famstore.mail import delivery, message, sending, unread
from famstore.mail.message import STATE_WORDS, Match, Message
from famstore.text import one_line, short, utc
from famtui.cli import completing
from famtui.cli.commands import Duration, Guard, command, json_from, misspelling, payload_from, wants_json
from famtui.cli.output import NOTHING_THERE, Reply, quoted

id_argument = click.argument("reference", metavar="ID")


def payload_lines(payload: codec.Json) -> Iterator[str]:
    prose = {key: payload[key] for key in SUMMARY_KEYS if isinstance(payload.get(key), str)}
    yield from map(quoted, prose.values())
    if rest := {key: value for key, value in payload.items() if key not in prose}:
        yield quoted(codec.encode(rest).decode())


def message_lines(one: Message) -> Iterator[str]:
    to = ", ".join(one.recipients) or one.mailbox
    facts = [
        f"from {sending.origin(one)} to {to}",
        f"cc {', '.join(one.cc)}" * bool(one.cc),
        one.type,
        utc(one.ts),
    ]
    facts += [f"answers {short(one.in_reply_to)}" * bool(one.in_reply_to), STATE_WORDS[one.state]]
    yield f"{short(one.id)}  {one_line(' · '.join(filter(None, facts)), 2000)}"
    yield from payload_lines(one.payload)
    if one.outcome is not None:
        yield quoted(f"Outcome: {codec.encode(one.outcome).decode()}")


def _shown(one: Message | None, *after: str) -> Reply:
    if one is None:
        return Reply(None, "No mail.", NOTHING_THERE)
    return Reply(one.stored, lambda: [*message_lines(one), *after])


def match_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--reply-to", default="", metavar="ID", help="Only replies to this message."),
        click.option("--type", default="", metavar="T", help="Only this type."),
        click.option(
            "--from",
            "sender",
            default="",
            metavar="ACTOR",
            help="Only from this sender.",
            shell_complete=completing.actors,
        ),
    ):
        function = option(function)
    return function


def _waited(
    fam: Fam, actor: str, sender: str, timeout: float, look: Callable[[float], Message | None]
) -> Message | None:
    """Nobody is kept waiting for mail from a misspelt name."""
    refusal = misspelling(fam, sender)
    with (
        presence.at_the_cli(fam, actor)
        if timeout and not refusal and actor in fam.agents()
        else nullcontext()
    ):
        found = look(0 if refusal else timeout)
    if refusal and found is None:
        raise refusal
    return found


def _peeked(fam: Fam, match: Match, timeout: float) -> Reply:
    name = identity.identify(fam).require_name()
    return _shown(
        _waited(fam, name, match.sender, timeout, lambda t: unread.peek(fam, name, match, timeout=t))
    )


def _timeout(default: int) -> Callable[[Any], Any]:
    return click.option(
        "--timeout", type=Duration(), default=default, show_default=True, help="How long to wait."
    )


@command(Guard.WRITE, 'send bo "Please review src/parser.py" --cc cy')
@click.argument("to", metavar="TO[,TO]", shell_complete=completing.addresses)
@click.argument("text", required=False)
@click.option(
    "--cc", multiple=True, metavar="A,B", help="Copy these in.", shell_complete=completing.addresses
)
@click.option("--type", default="message", metavar="T", show_default=True, help="The message's type.")
@click.option("--payload", metavar="JSON", help="An object. TEXT is added to it as `text`.")
@click.option("--reply-to", metavar="ID", help="The message that this answers.")
@click.option("--expires", type=Duration(), help="Don't deliver it after this long.")
def send(
    writer: Writer,
    to: str,
    text: str | None,
    cc: tuple[str, ...],
    type: str,
    payload: str | None,
    reply_to: str | None,
    expires: float | None,
) -> Reply:
    """Send a message to agents, to operator, to a @group or to @all.

    TEXT may be - for stdin. An @name in it copies that agent in.
    """
    expires_at = None if expires is None else writer.fam.clock() + expires
    sent = sending.send(
        writer, to, payload_from(text, payload), type=type, cc=cc, in_reply_to=reply_to, expires_at=expires_at
    )
    copied = f", cc {', '.join(sent.cc)}" if sent.cc else ""
    return Reply(sent.stored, f"Sent {short(sent.id)} to {', '.join(sent.recipients)}{copied}.")


@command(Guard.WRITE, "recv --timeout 50 --json")
@match_options
@_timeout(0)
def recv(writer: Writer, timeout: float, **match: str) -> Reply | None:
    """Take your oldest unread message. It stays reserved until you ack it."""
    wanted = Match(**match)
    taken = _waited(
        writer.fam, writer.name, wanted.sender, timeout, lambda t: delivery.receive(writer, wanted, timeout=t)
    )
    if taken is None:
        return _shown(None)
    try:
        _shown(taken, f"When it is handled: famtui ack {short(taken.id)}").print(wants_json())
    except BaseException:  # nobody got it
        delivery.nack(writer, taken.id, counted=False)
        raise
    return None


@command(Guard.READ, "peek --from ada", who=Guard.WRITE.value)
@match_options
@_timeout(0)
def peek(fam: Fam, timeout: float, **match: str) -> Reply:
    """Show your oldest unread message, and leave it unread."""
    return _peeked(fam, Match(**match), timeout)


@command(Guard.READ, "wait --reply-to 3f9c01ab --timeout 10m", who=Guard.WRITE.value)
@match_options
@_timeout(50)
def wait(fam: Fam, timeout: float, **match: str) -> Reply:
    """Wait until you have unread mail, and leave it unread."""
    return _peeked(fam, Match(**match), timeout)


@command(Guard.WRITE, """ack 3f9c01ab --outcome '{"status": "fixed"}'""")
@id_argument
@click.option("--outcome", metavar="JSON", help="What came of it. The sender sees this.")
def ack(writer: Writer, reference: str, outcome: str | None) -> Reply:
    """Finish a message that you received."""
    acked = delivery.ack(writer, reference, json_from(outcome, "outcome"))
    return Reply(acked.stored, f"Acked {short(acked.id)}.")


@command(Guard.WRITE, "nack 3f9c01ab")
@id_argument
def nack(writer: Writer, reference: str) -> Reply:
    """Hand back a message that you received, to be delivered again."""
    returned = delivery.nack(writer, reference)
    parked = f"was delivered {delivery.MAX_DELIVERIES} times, so it is parked for the operator"
    return Reply(
        returned.stored,
        f"{short(returned.id)} {parked if returned.state == message.PARKED else 'is unread again'}.",
    )


@command(Guard.READ, "seen 3f9c01ab", who=Guard.WRITE.value)
@id_argument
def seen(fam: Fam, reference: str) -> Reply:
    """Say whether you have acked a message. Exits 3 if not."""
    acked = unread.seen(fam, identity.identify(fam).require_name(), reference)
    return Reply({"seen": acked}, "Acked." if acked else "Not acked.", 0 if acked else NOTHING_THERE)


@command(Guard.READ, "show 3f9c01ab")
@id_argument
def show(fam: Fam, reference: str) -> Reply:
    """Read any message again, in whatever state it is."""
    return _shown(message.show(fam, reference, prefer=identity.identify(fam).name))
