"""Sending. The store stamps the author and the time, and a refused send writes nothing."""

import math
from pathlib import Path

from famstore.disk import codec, files
from famstore.disk.locks import LockTable
from famstore.errors import Refused
from famstore.fam import journal, presence, records
from famstore.fam.handles import Fam, Writer
from famstore.fam.names import OPERATOR
from famstore.mail import addressing, answers, outbox
from famstore.mail.message import CALL, NEW, Message, readable, show

NOTICE = "notice"
NOTICES = tuple(
    f"{topic}:{NOTICE}" for topic in ("task", "proposal", "session", "contract", "check", "permission")
)


def send(
    writer: Writer,
    to: addressing.Names,
    payload: codec.Json,
    *,
    type: str = "message",
    cc: addressing.Names = (),
    in_reply_to: str | None = None,
    expires_at: float | None = None,
) -> Message:
    """Deliver a copy to each recipient, and return the first."""
    fam = writer.writable()
    records.check_payload(payload)
    to, cc = addressing.split(to), addressing.split(cc)
    recipients, copied = addressing.resolve(fam, writer.name, to, cc, addressing.mentions(fam, payload))
    if expires_at is not None and not (math.isfinite(expires_at) and 0 <= expires_at < 1e15):
        raise Refused(f"{expires_at} is not an expiry time.", remedy="Give unix seconds.")
    if in_reply_to and len(in_reply_to) != 32:
        in_reply_to = show(fam, in_reply_to).id
    elif in_reply_to:
        in_reply_to = records.check_reference(in_reply_to, "message")
    if asked := answers.question(fam, in_reply_to) if in_reply_to and writer.name == OPERATOR else None:
        payload = {key: asked.payload.get(key) for key in ("task_id", "task")} | payload
    extra: codec.Json = {"in_reply_to": in_reply_to or None, "expires_at": expires_at or None}
    extra["groups"] = addressing.groups_in(fam, [*to, *cc]) or None
    sent = dispatch(writer, recipients, copied, records.check_type(type), payload, extra)
    if asked:
        answers.keep(fam, asked, sent)
    return sent


def dispatch(
    writer: Writer, recipients: list[str], cc: list[str], type: str, payload: codec.Json, extra: codec.Json
) -> Message:
    """Write a message whose parts are already checked."""
    fam = writer.fam
    outbox.finish(fam)
    now = fam.clock()
    message_id = records.new_id(now)
    fields = {"id": message_id, "from": writer.name, "to": recipients[0], "type": type, "payload": payload}
    fields = records.changed(fields | {"ts": now, "recipients": recipients, "cc": cc}, extra)
    name = records.file_name(message_id)
    everyone = recipients + cc
    outbox.deliver(fam, name, {actor: records.file_bytes(fields | {"to": actor}) for actor in everyone})
    message = codec.shaped(fields, Message, mailbox=recipients[0], state=NEW, file_name=name, stored=fields)
    detail = {"notice": True} if is_notice(message) else {}
    journal.record(writer, "send", "message", message_id, ",".join(everyone), message.summary, **detail)
    return message


def is_notice(message: Message) -> bool:
    return message.type in NOTICES


def origin(message: Message) -> str:
    """Its sender, for a person to read. A loop writes its offers under the name of the agent that gets them."""
    return "famtui" if is_notice(message) and message.sender == message.mailbox else message.sender


def _last_notice(fam: Fam, actor: str, topic: str, subject: str) -> Path:
    return fam.own / "notices" / topic / f"{subject}.{actor}"


def unread_notice(fam: Fam, actor: str, topic: str, subject: str) -> Message | None:
    """The one that was sent `once_per` that subject."""
    name = (files.read(_last_notice(fam, actor, topic, subject)) or b"").decode(errors="replace")
    return next(readable(fam, actor, NEW, [name]), None) if records.is_file_name(name) else None


def notify(
    writer: Writer,
    to: addressing.Names,
    topic: str,
    payload: codec.Json,
    *,
    once_per: str = "",
    quiet: str = "",
    even_to_itself: bool = False,
) -> None:
    """Tell others of something that has already happened, because only mail wakes an agent.

    With `once_per`, nobody gets a second notice on that subject while the first is unread; the caller
    holds that subject's lock. A notice that can't be sent doesn't undo what it reports.
    """
    fam = writer.fam
    for actor in addressing.split(to):
        try:
            if actor == writer.name and not even_to_itself:
                continue
            last = _last_notice(fam, fam.check_member(actor), topic, once_per)
            if once_per and unread_notice(fam, actor, topic, once_per):
                continue
            message = dispatch(writer, [actor], [], f"{topic}:{NOTICE}", payload, {"quiet": quiet or None})
            if once_per:
                fam.write(last, message.file_name.encode(), sync=False)
        except Refused as refusal:
            journal.record(writer, "fault", topic, once_per, actor, f"{actor} was not told: {refusal.cause}")


def call(writer: Writer, to: addressing.Names, topic: str, payload: codec.Json) -> None:
    """Tell of a task or a review those who have no loop to offer it to them."""
    table = LockTable()
    unlooped = [a for a in addressing.split(to) if not presence.is_seated(writer.fam, a, "loop", table)]
    notify(writer, unlooped, topic, payload, quiet=CALL)
