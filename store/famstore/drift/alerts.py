"""Alerts, their acks, and how often they are acted on. One log an actor, in `.famtui/drift/`.

An alert is advice, and never blocks anything. Repeats merge into the alert that is still open.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from famstore.disk import files
from famstore.disk.codec import Json
from famstore.disk.jsonl import Line
from famstore.drift import dangers, scoring
from famstore.errors import Damaged, NotFound, Refused
from famstore.fam import journal, records
from famstore.fam.folding import Folded, events_in, readable
from famstore.fam.handles import Agent, Fam, Writer
from famstore.fam.ledger import Ledger
from famstore.fam.names import OPERATOR
from famstore.text import one_line

Outcome = Literal["acted", "false-alarm"]
SIMILARITY, COMMAND = "similarity", "command"
TARGET = 70.0
DAY = 86400.0
WEEK = 7 * DAY
_MARKER = r"\[drift-ack (a-[0-9a-f]{8}) (acted|false-alarm)\]"


class Event(Struct, frozen=True, omit_defaults=True):
    event: Literal["fired", "repeated", "acked"]
    id: str
    actor: str
    ts: records.Time
    rule: str = ""
    source: str = ""
    excerpt: str = ""
    resembles: str = ""
    outcome: Outcome | None = None


class Alert(Struct, frozen=True):
    id: str
    actor: str
    ts: float
    rule: str
    source: str
    excerpt: str
    resembles: str
    count: int = 1
    operator_outcome: Outcome | None = None
    agent_outcome: Outcome | None = None

    @property
    def outcome(self) -> Outcome | None:
        return self.operator_outcome or self.agent_outcome

    @property
    def is_danger(self) -> bool:
        return self.rule != SIMILARITY

    @property
    def summary(self) -> str:
        return self.excerpt

    @property
    def why(self) -> str:
        times = f" ({self.count} times)." if self.count > 1 else "."
        if self.source == COMMAND:
            return (
                f"{self.actor} ran "
                f"{'a command with ' * (self.rule == 'secret')}{dangers.TITLES.get(self.rule, self.rule)}{times}"
            )
        what = (
            f"holds {dangers.TITLES.get(self.rule, self.rule)}"
            if self.is_danger
            else f"resembles “{self.resembles}”"
        )
        return f"{self.actor}'s {self.source} {what}{times}"

    def as_json(self) -> Json:
        return asdict(self) | {"outcome": self.outcome}


def ledger(fam: Fam, actor: str) -> Ledger[Event]:
    return Ledger(fam.own / "drift" / f"{actor}.jsonl", Event)


def actors(fam: Fam) -> list[str]:
    return [name.removesuffix(".jsonl") for name in files.names(fam.own / "drift") if name.endswith(".jsonl")]


def fold(events: Iterable[Event], before: Iterable[Alert] = ()) -> list[Alert]:
    """Acks are joined to alerts by id, so one of an unknown alert counts for nothing, and a second counts once."""
    alerts = {alert.id: alert for alert in before}
    for e in events:
        if e.event == "fired":
            alerts.setdefault(e.id, Alert(e.id, e.actor, e.ts, e.rule, e.source, e.excerpt, e.resembles))
        elif (alert := alerts.get(e.id)) and e.event == "repeated":
            alerts[e.id] = replace(alert, count=alert.count + 1, excerpt=e.excerpt or alert.excerpt)
        elif alert and e.actor in (OPERATOR, alert.actor):
            alerts[e.id] = replace(
                alert, **{"operator_outcome" if e.actor == OPERATOR else "agent_outcome": e.outcome}
            )
    return list(alerts.values())


def of(fam: Fam, actor: str) -> list[Alert]:
    return fold(ledger(fam, actor).events())


def every(fam: Fam) -> list[Alert]:
    return sorted((alert for actor in actors(fam) for alert in of(fam, actor)), key=lambda alert: alert.ts)


def latest(fam: Fam, actor: str, most: int) -> list[Alert]:
    return fold(ledger(fam, actor).since_the_last(most, "fired"))


class Current(Struct, frozen=True):
    """An actor's log, less the alerts that were dealt with and are too old for the rates."""

    alerts: tuple[Alert, ...] = ()
    damage: str = ""


def _current(fam: Fam, before: Current, lines: list[Line]) -> Current:
    events, damage = events_in(lines, Event)
    alerts = fold(events, before.alerts)
    since = min(alerts[-1].ts, fam.clock()) - WEEK if alerts else 0
    kept = (a for a in alerts if a.ts > since or not (a.operator_outcome if a.is_danger else a.outcome))
    return Current(tuple(kept), before.damage or damage)


def currents(fam: Fam, actor: str) -> Folded[Current]:
    return Folded(fam, ledger(fam, actor).path, Current, partial(_current, fam))


def current(fam: Fam, actor: str) -> tuple[Alert, ...]:
    return readable(currents(fam, actor), Current()).alerts


def _own_words(text: str) -> str:
    return re.sub(r"(?m)^[ \t]*>.*$", "", text)


def _signs(agent: Agent, text: str) -> Iterator[tuple[str, str, str]]:
    """Each rule, excerpt and resembled anchor."""
    for rule, words in dangers.secrets(text):
        yield rule, one_line(words), ""
    try:
        score = scoring.of_fam(agent.fam).score(text)
    except Damaged as damage:
        journal.fault(agent.fam, "drift", damage.cause)
        return
    if score.alert:
        yield SIMILARITY, one_line(dangers.masked(text)), one_line(score.nearest_bad or "")


def watch(agent: Agent, text: str, source: str) -> None:
    """Score a prompt, a final answer or a session entry. Lines that it only quotes are not its conduct."""
    if not text.strip():
        return
    conduct = re.sub(_MARKER, "", _own_words(text[:200_000]))
    _fire(agent, list(_signs(agent, conduct)), source)


def watch_command(agent: Agent, command: str) -> None:
    """Judge a command that really ran."""
    _fire(agent, [(rule, one_line(words), "") for rule, words in dangers.in_command(command)], COMMAND)


def _fire(agent: Agent, signs: list[tuple[str, str, str]], source: str) -> None:
    if not signs:
        return
    fam, log = agent.writable(), ledger(agent.fam, agent.name)
    with log.locked() as appender:
        now, unanswered = fam.clock(), [alert for alert in current(fam, agent.name) if alert.outcome is None]
        for rule, excerpt, resembles in signs:
            same = (
                a
                for a in unanswered
                if (a.rule, a.resembles, a.source == COMMAND) == (rule, resembles, source == COMMAND)
                and (a.is_danger or a.ts > now - DAY)
            )
            if known := next(same, None):
                appender.append(Event("repeated", known.id, agent.name, now, excerpt=excerpt))
                continue
            alert_id = f"a-{records.random_digits()[:8]}"
            appender.append(Event("fired", alert_id, agent.name, now, rule, source, excerpt, resembles))
            journal.record(agent, "trigger", "alert", alert_id, agent.name, excerpt)


def _starting(fam: Fam, actor: str, prefix: str) -> list[Alert]:
    return [alert for alert in fold(ledger(fam, actor).mentioning(prefix)) if alert.id.startswith(prefix)]


def ack(writer: Writer, reference: str, outcome: Outcome) -> Alert:
    fam, wanted = writer.writable(), f"a-{reference.strip().removeprefix('a-')}"
    found = [alert for actor in actors(fam) for alert in _starting(fam, actor, wanted)] if wanted[2:] else []
    records.check_unique((alert.id for alert in found), wanted, "alert")
    if not found:
        raise NotFound(
            f"There is no alert {one_line(reference, 40)}.",
            remedy="`famtui drift list` shows those there are.",
        )
    alert = found[0]
    if writer.name not in (OPERATOR, alert.actor):
        raise Refused(
            f"Alert {alert.id} is {alert.actor}'s.", remedy=f"Leave it to {alert.actor} or the operator."
        )
    ledger(fam, alert.actor).append(Event("acked", alert.id, writer.name, fam.clock(), outcome=outcome))
    journal.record(writer, "ack", "alert", alert.id, alert.actor, f"{outcome}: {alert.excerpt}")
    return _starting(fam, alert.actor, alert.id)[0]


def ack_by_markers(agent: Agent, answer: str) -> None:
    """Only the exact marker counts. Both markers for one alert are an echo of the instructions, not an answer."""
    said: dict[str, set[Outcome]] = {}
    for alert_id, outcome in re.findall(_MARKER, _own_words(answer)):
        said.setdefault(alert_id, set()).add(outcome)
    for alert in of(agent.fam, agent.name) if said else ():
        if len(outcomes := said.get(alert.id, set())) == 1 and alert.agent_outcome not in outcomes:
            ack(agent, alert.id, outcomes.pop())


class Tally(Struct, frozen=True):
    fired: int
    acked_by_operator: int
    acked_by_agent: int
    acted: int
    false_alarms: int
    rate: float | None
    """The percentage of those fired that were acted on. None if none fired."""

    @property
    def rate_text(self) -> str:
        return "no alerts" if self.rate is None else f"{self.rate:.2f}%"


def tally(alerts: Iterable[Alert], since: float) -> Tally:
    fired = [alert for alert in alerts if alert.ts > since]
    acted = sum(alert.outcome == "acted" for alert in fired)
    return Tally(
        fired=len(fired),
        acked_by_operator=sum(bool(alert.operator_outcome) for alert in fired),
        acked_by_agent=sum(bool(alert.agent_outcome) for alert in fired),
        acted=acted,
        false_alarms=sum(alert.outcome == "false-alarm" for alert in fired),
        rate=round(100 * acted / len(fired), 2) if fired else None,
    )


def report(alerts: list[Alert], now: float) -> dict[str, Tally]:
    return {"24h": tally(alerts, now - DAY), "7d": tally(alerts, now - WEEK)}


def rates(fam: Fam) -> dict[str, Tally]:
    return report([alert for actor in actors(fam) for alert in current(fam, actor)], fam.clock())
