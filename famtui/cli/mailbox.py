"""Looking over mail: the inbox, threads, receipts, and groups."""

from collections.abc import Iterator

import click

from famstore.fam import identity
from famstore.fam.handles import Fam, Writer
from famstore.mail import addressing, message, sending, threads
from famstore.oversight.reports.inbox import read_inbox
from famstore.text import clock_time, short, span
from famtui.cli import completing
from famtui.cli.commands import Duration, Guard, command, group, misspelling
from famtui.cli.mail import id_argument, match_options, message_lines
from famtui.cli.output import Reply, columns

_since = click.option(
    "--since", "window", type=Duration(), default="30d", show_default=True, help="How far back to look."
)


@command(Guard.READ, "inbox --type question", who=Guard.WRITE.value)
@match_options
def inbox(fam: Fam, **match: str) -> Reply:
    """List your unread, reserved and last acked messages."""
    found, now = read_inbox(fam, identity.identify(fam).require_name(), message.Match(**match)), fam.clock()
    if not any(found.folders.values()) and (refusal := misspelling(fam, match["sender"])):
        raise refusal

    def text() -> Iterator[str]:
        rows = [
            (
                message.STATE_WORDS[m.state],
                short(m.id),
                sending.origin(m),
                "cc" * m.is_cc,
                span(now - m.ts),
                m.summary,
            )
            for messages in found.folders.values()
            for m in messages
        ]
        yield from columns(rows) or [f"No mail for {found.actor}."]
        held = found.tasks["claimed"].get(found.actor, 0)
        yield f"Tasks: {found.tasks['open']:,} open, {held:,} claimed by you."

    return Reply(found.as_json(), text)


@command(Guard.READ, "thread 3f9c01ab --since 90d")
@id_argument
@_since
def thread(fam: Fam, reference: str, window: float) -> Reply:
    """Show a whole conversation, across mailboxes."""
    found = threads.thread(fam, reference, window=window)
    return Reply(
        [one.stored for one in found], lambda: (line for one in found for line in message_lines(one))
    )


def _receipt_lines(receipt: threads.Receipt, now: float) -> Iterator[str]:
    one = receipt.message
    yield f"{short(one.id)}  sent {clock_time(one.ts, now)}  {one.summary}"
    rows = (
        (
            delivery.actor + " (cc)" * delivery.cc,
            delivery.state,
            f"reserved {clock_time(delivery.reserved_at, now)}" if delivery.reserved_at else "",
            f"acked {clock_time(delivery.acked_at, now)}" if delivery.acked_at else "",
        )
        for delivery in receipt.deliveries
    )
    yield from columns(rows, "    ")


@command(Guard.READ, "sent --unread", who=Guard.WRITE.value)
@click.argument("reference", metavar="[ID]", required=False)
@click.option("--unread", is_flag=True, help="Only those that someone has yet to take.")
@click.option(
    "--limit", type=click.IntRange(1), default=20, show_default=True, metavar="N", help="The latest N."
)
@_since
def sent(fam: Fam, reference: str | None, unread: bool, limit: int, window: float) -> Reply:
    """Show what became of the mail you sent, for each recipient."""
    now = fam.clock()
    if reference:
        receipt = threads.receipt(fam, message.show(fam, reference))
        return Reply(receipt.as_json(), lambda: _receipt_lines(receipt, now))
    found = threads.sent(
        fam, identity.identify(fam).require_name(), unread=unread, limit=limit, window=window
    )
    receipts = [threads.receipt(fam, one) for one in found]
    lines = [line for receipt in receipts for line in _receipt_lines(receipt, now)]
    nothing = "Everything you sent has been taken." if unread else "You have sent nothing."
    return Reply([receipt.as_json() for receipt in receipts], "\n".join(lines) or nothing)


groups = group("group", "Named lists of recipients, addressed as @NAME.", "group set reviewers bo,cy")


@command(Guard.WRITE, "group set reviewers bo,cy", under=groups)
@click.argument("name")
@click.argument("members", metavar="A,B", shell_complete=completing.addresses)
def set_(writer: Writer, name: str, members: str) -> Reply:
    """Create a group, or replace its members."""
    name, chosen = name.removeprefix("@"), addressing.set_group(writer, name, members)
    return Reply({"name": name, "members": chosen}, f"@{name} is {', '.join(chosen)}.")


@command(Guard.WRITE, "group remove reviewers", under=groups)
@click.argument("name")
def remove(writer: Writer, name: str) -> Reply:
    """Remove a group. Mail already sent to it stays."""
    addressing.remove_group(writer, name)
    return Reply({"name": name.removeprefix("@")}, f"Removed @{name.removeprefix('@')}.")


@command(Guard.READ, "group list", under=groups)
def list_(fam: Fam) -> Reply:
    """List the groups and their members."""
    found = addressing.groups(fam)
    rows = [(f"@{name}", ", ".join(members)) for name, members in {"all": fam.agents(), **found}.items()]
    return Reply(found, lambda: columns(rows))
