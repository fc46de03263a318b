"""Mail as threads, and as each sender sees it, with receipts."""

from collections.abc import Sequence
from typing import NamedTuple

from famstore.mail import sending, threads
from famstore.mail.message import CUR, NEW, STATE_WORDS, Message
from famstore.oversight.findings.finding import grouped
from famstore.text import clock_time, listed, local, short
from famtui.console.content import GAP, Cell, Column, Detail, Part, Row, Table, age, fact, line
from famtui.console.tones import ACCENT, DIM, GOOD, KEY, PLAIN, STRONG
from famtui.console.views.parts import payload_parts
from famtui.console.views.view import AGE, Scene, rows_of


class Thread(NamedTuple):
    target: Message
    """The latest message, which a reply answers."""
    messages: list[Message]
    unread: bool


class Sent(NamedTuple):
    target: Message
    copies: list[Message]


def _thread_cells(thread: Thread, now: float) -> Sequence[Cell]:
    people = listed((name for message in thread.messages for name in (message.sender, message.mailbox)), 3)
    return (
        (f"{len(thread.messages)}", ACCENT if thread.unread else DIM),
        (people.replace(" and ", ", "), DIM),
        ("● " * thread.unread + thread.messages[0].summary, STRONG if thread.unread else PLAIN),
        age(now - thread.target.ts),
    )


def thread_table(messages: list[Message], older: int) -> Table:
    written = [message for message in messages if not sending.is_notice(message)]
    unread = {message.id for message in written if message.state == NEW}
    found = [Thread(t[-1], t, any(m.id in unread for m in t)) for t in threads.conversations(written)]
    columns = (Column(2, right=True), Column(14), Column(), AGE)
    empty = "No conversations yet. A message is listed with its replies, across mailboxes."
    rows = rows_of(found, lambda thread: thread.messages[0].id, _thread_cells)
    return Table("Threads", columns, rows, empty, older)


def _sent_cells(sent: Sent, now: float) -> Sequence[Cell]:
    states = [copy.state for copy in sent.copies]
    receipt = STATE_WORDS[states[0]] if len(set(states)) == 1 else f"{states.count(CUR)}/{len(states)} acked"
    tone = GOOD if set(states) == {CUR} else ACCENT if NEW in states else PLAIN
    to = ", ".join(sent.target.recipients) or sent.target.mailbox
    return (receipt, tone), f"→ {to}", sent.target.summary, age(now - sent.target.ts)


def sent_table(title: str, messages: list[Message], older: int) -> Table:
    copies = grouped((one for one in messages if not sending.is_notice(one)), lambda one: one.id)
    rows = [Row(key, Sent(each[0], each), _sent_cells) for key, each in copies.items()]
    empty = "Nothing was sent. Sent mail is listed with what each recipient has done with it."
    return Table(title, (Column(10), Column(12), Column(), AGE), rows, empty, older)


def thread_detail(thread: Thread, scene: Scene) -> Detail:
    parts: list[Part] = []
    for one in thread.messages:
        to = ", ".join(one.recipients) or one.mailbox
        author = line((f"▍{one.sender}", KEY), (f" to {to}  {clock_time(one.ts, scene.now)}", DIM))
        parts += [(GAP, author), *payload_parts(one.payload)[1:]]
    return Detail(thread.messages[0].summary, [parts[0][1:], *parts[1:]])


def sent_detail(sent: Sent, scene: Scene) -> Detail:
    receipts = []
    for copy in threads.receipt(scene.fam, sent.target).deliveries:
        times = {"reserved": copy.reserved_at, "acked": copy.acked_at}
        at = f" {clock_time(ts, scene.now)}" if (ts := times.get(copy.state)) else ""
        receipts.append(fact(copy.actor, (copy.state, STRONG), (at + "  cc" * copy.cc, DIM)))
    one = sent.target
    facts = (fact("Sent", local(one.ts)), *receipts)
    return Detail(f"{short(one.id)} · {one.summary}", [facts, *payload_parts(one.payload)])
