"""What an agent is told between prompts and when it tries to stop. It runs on every prompt, so it is cheap:
it lists a few folders, opens a few files, and builds no index.
"""

from pathlib import Path

from famstore.disk import files
from famstore.fam import repo
from famstore.fam.handles import Agent, Fam
from famstore.fam.records import is_file_name
from famstore.mail import holds, message
from famstore.mail.message import NEW, NEWS, PROCESSING, Message
from famstore.prompting import reminders
from famstore.prompting.quoting import LEGEND, MOST, message_item, section

_FORGOTTEN, _PRIMED = "forgotten", "primed:"


def _mark_of(key: str) -> str:
    """The digits by which the text names a message, a contract or an alert."""
    return key[21:29] if is_file_name(key) else key.lstrip("('")[:8]


def _told_path(agent: Agent) -> Path:
    return agent.fam.own / "told" / agent.name


class Told:
    """What this conversation has already heard of."""

    def __init__(self, agent: Agent, conversation: str) -> None:
        self.conversation = conversation
        self._agent = agent
        self._text = repo.read_line(_told_path(agent))
        heading, *known = self._text.split("\n")
        self.was_compacted = heading == _FORGOTTEN
        self._known = set(known) if heading == ascii(conversation[:200]) else set()
        self._current: set[str] = set()
        self.primed = next(
            (key.removeprefix(_PRIMED) for key in self._known if key.startswith(_PRIMED)), None
        )
        """The compaction after which it was last given `prime`: empty for its start, and None for never."""

    def new(self, keys: list[str]) -> list[str]:
        self._current.update(keys)
        return [key for key in keys if key not in self._known]

    def keep_only_what_is_in(self, shown: str) -> None:
        """For a text that was cut short. What it lacks is news again at the next prompt."""
        self._current = {key for key in self._current if key in self._known or _mark_of(key) in shown}

    def save(self) -> None:
        primed = [] if self.primed is None else [f"{_PRIMED}{self.primed}"]
        text = "\n".join([ascii(self.conversation[:200]), *primed, *sorted(self._current)])
        if text != self._text:
            self._agent.writable().write(
                _told_path(self._agent), text.encode(errors="surrogateescape"), sync=False
            )


def forget(agent: Agent) -> None:
    """The conversation is being compacted, and its program gives no chance to speak until the next prompt."""
    agent.writable().write(_told_path(agent), _FORGOTTEN.encode(), sync=False)


def _new_mail(fam: Fam, actor: str, told: Told) -> list[str]:
    now, names = fam.clock(), told.new(files.names(message.folder(fam, actor, NEW)))
    fresh = [m for m in message.readable(fam, actor, NEW, names[-MOST:]) if not m.has_expired(now)]
    items = [message_item(one, now) for one in fresh]
    return section("New mail: take it with recv", items, len(names) if len(names) > MOST else 0)


def since_told(fam: Fam, actor: str, told: Told) -> list[str]:
    return _new_mail(fam, actor, told) + duties_since_told(fam, actor, told)


def duties_since_told(fam: Fam, actor: str, told: Told) -> list[str]:
    """When one contract is new, nearly due or overdue, all are shown, so that their order means something."""
    now, contracts, lines = fam.clock(), reminders.contracts_of(fam, actor), []
    if told.new([reminders.contract_key(contract, now) for contract in contracts]):
        lines += reminders.contract_lines(contracts, actor, now)
    return lines + reminders.alert_lines(
        [a for a in reminders.open_alerts(fam, actor) if told.new([f"{a.id} {a.count}"])]
    )


def _holds_up(one: Message) -> bool:
    return not one.is_cc and one.quiet != NEWS


def reason_to_stay(fam: Fam, actor: str) -> str:
    """Empty if the agent may stop. CC copies, news, and what its loop holds, keep nobody."""
    now = fam.clock()
    unread = [m for m in message.readable(fam, actor, NEW) if _holds_up(m) and not m.has_expired(now)]
    held = [
        m
        for m in message.readable(fam, actor, PROCESSING)
        if _holds_up(m) and holds.read(fam, m).holder != "loop"
    ]
    lines = section("Unread: take each with recv", [message_item(m, now) for m in unread[:MOST]], len(unread))
    lines += section("Not acked: ack or nack each", [message_item(m, now) for m in held])
    return "\n".join(["Before you stop, deal with your fam mail.", LEGEND, *lines]) if lines else ""
