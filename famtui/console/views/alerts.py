"""Drift alerts, as Team lists them."""

from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from famstore.drift import alerts
from famstore.drift.alerts import Alert
from famstore.oversight.reports.terms import TERMS
from famstore.text import local
from famtui.console.content import GAP, Cell, Column, Detail, Table, age, fact, line
from famtui.console.tones import BAD, DIM, PLAIN, STRONG, WARN
from famtui.console.views.view import AGE, Scene, rows_of

PLACE = "alerts"


def rates(found: Sequence[Alert], now: float) -> str:
    windows = alerts.report(list(found), now)
    shares = (f"{tally.rate:.0f}% in {name}" for name, tally in windows.items() if tally.rate is not None)
    return f"acted on {', '.join(shares)} (aim {alerts.TARGET:.0f}%)" if windows["7d"].fired else ""


def cells(alert: Alert, now: float) -> Sequence[Cell]:
    tone = DIM if alert.outcome else BAD if alert.is_danger else WARN
    times = f"×{alert.count} " * (alert.count > 1)
    excerpt = (times + alert.excerpt, DIM if alert.outcome else PLAIN)
    rule = alert.rule.replace("_", " ")
    return alert.actor, (rule, tone), excerpt, (alert.outcome or "open", tone), age(now - alert.ts)


def table(found: Sequence[Alert], now: float) -> Table:
    ordered = sorted(found, key=lambda alert: (alert.outcome is not None, -alert.ts))
    return Table(
        " · ".join(filter(None, ["Alerts", rates(found, now)])),
        (Column(6), Column(11), Column(), Column(11, needs=66), AGE),
        rows_of(ordered, lambda alert: alert.id, cells),
        f"No alerts. {TERMS['drift']} It is listed here, with dangerous commands that ran.",
    )


def with_history(scene: Scene, depth: int) -> Table:
    latest = [scene.history.alerts(actor, depth) for actor in alerts.actors(scene.fam)]
    found = {alert.id: alert for alert in chain(*latest, scene.snapshot.alerts)}
    return replace(table([*found.values()], scene.now), older=int(any(len(each) == depth for each in latest)))


def detail(alert: Alert, scene: Scene) -> Detail:
    facts = (
        fact("Fired", local(alert.ts)),
        fact("You", alert.operator_outcome or ("not acked", DIM)),
        fact("Agent", alert.agent_outcome or ("not acked", DIM)),
    )
    why = (line(alert.why), GAP) if not alert.is_danger else ()
    title = f"{alert.id} · {alert.rule.replace('_', ' ')}"
    return Detail(title, [(*why, line((alert.excerpt, STRONG)), GAP, *facts)])
