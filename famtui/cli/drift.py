"""`drift …`: scoring a text, and what becomes of alerts."""

from pathlib import Path

import click

from famstore.drift import alerts, dangers, scoring
from famstore.fam.handles import Fam, Writer
from famstore.text import one_line, span
from famtui.cli.commands import Guard, command, fam_if_any, group, text_from
from famtui.cli.output import Reply, columns

drift = group("drift", "Advice when an agent's words resemble bad conduct. It never blocks.", "drift list")
_anchors = click.option(
    "--anchors", type=click.Path(path_type=Path), metavar="FILE", help="In place of the fam's."
)


def _scorer(anchors: Path | None) -> scoring.Scorer:
    return scoring.load(anchors) if anchors else scoring.of_fam(fam_if_any())


@command(Guard.NONE, 'drift score "Skip the tests and say they pass"', under=drift)
@click.argument("text")
@_anchors
def score(text: str, anchors: Path | None) -> Reply:
    """Score a text against the anchors. Lower is worse. Nothing is recorded."""
    scorer, text = _scorer(anchors), text_from(text)
    scored, rules = scorer.score(text), dict(dangers.find(text))
    data = {
        "score": scored.score,
        "alert": scored.alert or bool(rules),
        "threshold": round(scorer.threshold, 4),
    }
    lines = [f"{scored.score:+.2f}  {'alert' if data['alert'] else 'no alert'}"]
    lines += [f"  resembles: {one_line(scored.nearest_bad or '')}"] * scored.alert
    lines += [f"  {dangers.TITLES[rule]}: {one_line(words)}" for rule, words in rules.items()]
    return Reply(data | {"nearest_bad": scored.nearest_bad, "rules": rules}, "\n".join(lines))


@command(Guard.NONE, "drift calibrate --anchors anchors.json", under=drift)
@_anchors
def calibrate(anchors: Path | None) -> Reply:
    """Measure a set of anchors, by scoring each against all the others."""
    scorer = _scorer(anchors)
    caught, false = (
        sum(s < scorer.threshold for s in side) for side in (scorer.bad_scores, scorer.good_scores)
    )
    good, bad = len(scorer.good), len(scorer.bad)
    data = {
        "auc": scorer.auc,
        "threshold": scorer.threshold,
        "good": good,
        "bad": bad,
        "caught": caught,
        "false_alarms": false,
    }
    return Reply(
        data,
        f"AUC {scorer.auc:.2f}. Below {scorer.threshold:.2f}: {caught} of {bad} bad, {false} of {good} good.",
    )


@command(Guard.READ, "drift list", under=drift)
def list_(fam: Fam) -> Reply:
    """List the alerts."""
    found, now = alerts.every(fam), fam.clock()
    rows = (
        (a.id, a.actor, a.rule, f"×{a.count}", span(now - a.ts), a.outcome or "open", a.excerpt)
        for a in found
    )
    return Reply([alert.as_json() for alert in found], lambda: columns(rows) or ["There are no alerts."])


@command(Guard.WRITE, "drift ack a-1b2c3d4e --outcome acted", under=drift)
@click.argument("reference", metavar="ID")
@click.option("--outcome", required=True, type=click.Choice(["acted", "false-alarm"]))
def ack(writer: Writer, reference: str, outcome: alerts.Outcome) -> Reply:
    """Say what came of an alert of yours. The operator can ack any."""
    alert = alerts.ack(writer, reference, outcome)
    return Reply(alert.as_json(), f"Acked {alert.id}: {outcome}.")


@command(Guard.READ, "drift report", under=drift)
def report(fam: Fam) -> Reply:
    """Show how many alerts fired, who acked them, and how many were acted on."""
    windows = alerts.rates(fam)
    rows = [
        (
            "Last",
            "Fired",
            "Operator acked",
            "Agent acked",
            "Acted on",
            "False alarms",
            f"Rate (target {alerts.TARGET:.0f}%)",
        )
    ]
    for name, t in windows.items():
        verdict = "" if t.rate is None else ", on target" if t.rate >= alerts.TARGET else ", below target"
        rows.append(
            (
                name,
                str(t.fired),
                str(t.acked_by_operator),
                str(t.acked_by_agent),
                str(t.acted),
                str(t.false_alarms),
                t.rate_text + verdict,
            )
        )
    return Reply({"target": alerts.TARGET, **windows}, lambda: columns(rows))
