"""Runs: each time an agent was woken, as a transcript; and what it all cost."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from famstore.loops import status
from famstore.oversight.reports.brief import UNMARKED
from famstore.runs import record, totals, transcript
from famstore.runs.record import DONE, FAILED, RUNNING, STOPPED, Record
from famstore.runs.totals import Total, money, tokens
from famstore.text import clock_time, count, local, short, span
from famtui.console.content import (
    GAP,
    Block,
    Cell,
    Column,
    Detail,
    LazyParts,
    Part,
    Row,
    Span,
    Table,
    fact,
    line,
    text_parts,
)
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, KEY, PLAIN, STRONG, WARN
from famtui.console.views import brief
from famtui.console.views.view import Details, Inner, Scene, View, rows_of

BY_AGENT, BY_TASK = "by agent", "by task"
_STATES = {RUNNING: ("●", ACCENT), DONE: ("✓", GOOD), FAILED: ("✗", BAD), STOPPED: ("■", WARN)}
_SIGNS = {transcript.WOKEN: ACCENT, transcript.COMMAND: KEY, transcript.EDIT: ACCENT, transcript.COMMIT: GOOD}
_OUTCOMES = {transcript.FAILED: BAD, transcript.REFUSED: WARN}
_MOST_STEPS, _LONGEST_MARKDOWN = 5000, 8000


class Sum(NamedTuple):
    name: str
    total: Total
    runs: list[Record]


class Opened(NamedTuple):
    """One step of a run."""

    target: Record
    steps: transcript.Transcript
    number: int


def _cost(run: Record) -> Span:
    return (
        ("?" * (run.state != RUNNING), DIM)
        if run.cost_usd is None
        else (money(run.cost_usd, run.cost_estimated), PLAIN)
    )


def _cells(run: Record, now: float) -> Sequence[Cell]:
    when = local(run.started_at, "%H:%M" if now - run.started_at < 20 * 3600 else "%m-%d")
    return (
        ("?", KEY) if run.asks else _STATES.get(run.state, ""),
        (when, DIM),
        run.actor,
        run.subject,
        (span(run.length(now)), DIM),
        _cost(run),
    )


def _sum_cells(each: Sum, now: float) -> Sequence[Cell]:
    total = each.total
    return (
        each.name,
        (count(total.runs, "run"), DIM),
        (tokens(total.tokens_in + total.tokens_out or None), DIM),
        total.cost,
    )


def _with_request(run: Record, scene: Scene) -> Record:
    held = (
        one.id for one in scene.snapshot.requests if one.run == run.id and one.id in scene.snapshot.awaited
    )
    return replace(run, asks=asks) if (asks := next(held, "")) else run


def _of_the_night(scene: Scene) -> list[Record]:
    return list(scene.history.runs.every(scene.brief.since if scene.brief else scene.now - UNMARKED))


def _sums(scene: Scene, place: str, period: str) -> Table:
    runs = _of_the_night(scene)
    if place == BY_AGENT:
        sums = {a: Sum(a, t, [r for r in runs if r.actor == a]) for a, t in totals.by_agent(runs).items()}
    else:
        sums = {
            i: Sum(name, t, [r for r in runs if i in r.tasks])
            for i, (name, t) in totals.by_task(runs).items()
        }
        if loose := [run for run in runs if not run.tasks]:
            sums["none"] = Sum("(on no task)", totals.total(loose), loose)
    dearest = sorted(sums.items(), key=lambda pair: -(pair[1].total.cost_usd or 0))
    return Table(
        f"{place.capitalize()} · {period}",
        (Column(), Column(8, right=True), Column(6, right=True, needs=56), Column(9, right=True)),
        [Row(key, each, _sum_cells) for key, each in dearest],
        "No runs in this time.",
    )


def table(scene: Scene, place: str, depth: int) -> Table:
    shown = scene.brief
    period = (
        f"{brief.since(shown, scene.now)}: {shown.spend.cost_in_words}" if shown and shown.spend.runs else ""
    )
    if place in (BY_AGENT, BY_TASK):
        return _sums(scene, place, period or "no runs")
    runs = [_with_request(run, scene) for run in scene.history.runs.latest(depth, "")]
    return Table(
        " · ".join(filter(None, ["Runs", period])),
        (
            Column(1),
            Column(5),
            scene.name_column,
            Column(),
            Column(3, right=True, needs=56),
            Column(7, right=True),
        ),
        rows_of(runs, lambda run: run.id, _cells),
        "No runs yet. Once the night is started, each wake of an agent is listed here, with what it did and cost.",
        older=int(len(runs) == depth),
    )


def _facts(run: Record, now: float) -> Part:
    sign, tone = _STATES.get(run.state, ("?", DIM))
    facts = [
        fact(
            "State",
            (f"{sign} {run.state}", tone),
            (f"  {span(run.length(now))}, from {clock_time(run.started_at, now)}", DIM),
        )
    ]
    if run.program:
        used = (
            f"  {tokens(run.tokens_in)} in, {tokens(run.tokens_out)} out" if run.tokens_in is not None else ""
        )
        facts.append(
            fact("Cost", money(run.cost_usd, run.cost_estimated), (used, DIM), (f"  {run.model}", DIM))
        )
    facts += (fact("Task", title) for title in run.tasks.values())
    return (*facts, *([line((run.summary, BAD))] if run.summary == record.KILLED else []))


def step_part(step: transcript.Step) -> Part:
    if step.kind == transcript.SAID:
        return GAP, Block(markdown=step.text) if len(step.text) < _LONGEST_MARKDOWN else line(step.text), GAP
    if step.is_prose:
        return (line((step.text, DIM)),)
    tone = _OUTCOMES.get(step.outcome, GOOD if step.kind == transcript.END else PLAIN)
    words = Block(
        ((step.line[2:], DIM if step.kind == transcript.TOOL and tone == PLAIN else tone),),
        (step.line[:2], _SIGNS.get(step.kind, tone)),
    )
    return (words, Block(((step.trouble, tone),), ("  ", DIM))) if step.trouble else (words,)


def detail(run: Record, scene: Scene) -> Detail:
    steps, facts = scene.history.transcript(run), _facts(run, scene.now)
    number, printed = len(steps), text_parts(status.output_so_far(scene.fam, run), DIM)

    if run.asks:
        printed.append((line(("? It is being held until you allow or deny that.", KEY)),))

    def part(index: int) -> Part:
        if index == 0:
            return (*facts, GAP)
        return step_part(steps[index - 1]) if index <= number else printed[index - number - 1]

    title = f"{run.actor} · {short(run.id)} · Enter opens its steps"
    return Detail(title, LazyParts(1 + number + len(printed), part), follow=run.state == RUNNING)


def _sum_detail(each: Sum, scene: Scene) -> Detail:
    total = each.total
    facts = [
        fact("Cost", total.in_words()),
        fact("Tokens", f"{total.tokens_in:,} in, {total.tokens_out:,} out"),
        fact("Commits", f"{total.commits:,}"),
        GAP,
    ]
    runs = [
        (fact(clock_time(r.started_at, scene.now), _cost(r), f"  {r.actor}: {r.about}", width=7),)
        for r in each.runs[:200]
    ]
    return Detail(each.name, [tuple(facts), *runs])


def _step_cells(opened: Opened, now: float) -> Sequence[Cell]:
    step = opened.steps[opened.number]
    tone = _OUTCOMES.get(step.outcome, DIM if step.is_prose else PLAIN)
    is_under_way = not step.outcome and step.kind in (transcript.COMMAND, transcript.EDIT, transcript.TOOL)
    mark = "…" if is_under_way else {transcript.FAILED: "✗", transcript.REFUSED: "⊘"}.get(step.outcome, "")
    return (
        (span(step.ts - opened.target.started_at), DIM),
        (step.line[0], _SIGNS.get(step.kind, DIM)),
        (step.line[2:], tone),
        (mark, tone),
    )


def _steps(scene: Scene, run_id: str) -> Table:
    run = _with_request(scene.history.runs.find(run_id), scene)
    steps = scene.history.transcript(run)
    opened = partial(Opened, run, steps)
    rows = [Row(str(number), opened(number), _step_cells) for number in range(len(steps))[-_MOST_STEPS:]]
    some = f" · the last {_MOST_STEPS:,} of {len(steps):,}" if len(steps) > _MOST_STEPS else ""
    title = f"{run.actor} · {run.state} · {money(run.cost_usd, run.cost_estimated)}{some}".replace(
        "unknown", "cost unknown"
    )
    return Table(
        title,
        (Column(3, right=True), Column(1), Column(), Column(1)),
        rows,
        "Its events are no longer kept.",
        follow=run.state == RUNNING,
    )


def _opened_detail(opened: Opened, scene: Scene) -> Detail:
    step = opened.steps[opened.number]
    title = " · ".join(filter(None, [step.kind.capitalize(), local(step.ts, "%H:%M:%S"), step.outcome]))
    if step.kind == transcript.SAID:
        return Detail(title, [step_part(step)[1:]])
    body = text_parts(step.body)
    if step.kind == transcript.EDIT:
        body = [
            (line((text, {"+": GOOD, "-": BAD}.get(text[:1], PLAIN))),) for text in step.body.splitlines()
        ]
    return Detail(title, [*text_parts(step.text, PLAIN if step.is_prose else STRONG), (GAP,), *body])


def _watched(scene: Scene) -> list[Path]:
    home, runs = record.home(scene.fam), (box.run for box in scene.snapshot.agents if box.run)
    days = {record.day(scene.now), *(record.day(run.started_at) for run in runs)}
    printing = (status.folder(scene.fam, box.actor) / "runs" for box in scene.snapshot.agents if box.loop)
    return [home, home / "live", *(home / day for day in sorted(days)), *printing]


_DETAILS: Details = {Record: detail, Sum: _sum_detail, Opened: _opened_detail}
_INNER = Inner(lambda item: item.id if isinstance(item, Record) else "", _steps)
VIEW = View("runs", "agents", table, _DETAILS, for_reading=True, inner=_INNER, watched=_watched)
