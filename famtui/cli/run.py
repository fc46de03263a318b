"""`run`: what the agents did when they were woken, and what it cost."""

import time
from collections.abc import Iterator

import click

from famstore.disk import files
from famstore.errors import Refused
from famstore.fam.handles import Fam, Operator
from famstore.loops import status
from famstore.runs import events, record, totals
from famstore.runs.record import RUNNING, Book, Record
from famstore.runs.transcript import END, OK, Step, Transcript
from famstore.text import clock_time, count, local, one_line, parse_duration, short, span
from famtui.cli import completing
from famtui.cli.commands import Guard, carried_out, command, group, wants_json
from famtui.cli.output import Reply, columns, quoted, say

run = group("run", "Each time an agent was woken: what it did, and what it cost.", "run list --since 8h")
_USUAL = 100
_TICK = 0.1


def _start(text: str, now: float) -> float:
    from famstore.times import next_occurrence, parse_time

    if later := next_occurrence(text, now):
        return later - 86400
    try:
        return now - parse_duration(text)
    except Refused:
        return parse_time(text, day_ends=False)


def _total_lines(runs: list[Record]) -> Iterator[str]:
    by_task = {
        one_line(title, 60) + f" ({short(task)})": each
        for task, (title, each) in totals.by_task(runs).items()
    }
    for title, groups in (("By agent", totals.by_agent(runs)), ("By task", by_task)):
        if groups:
            yield f"\n{title}"
            yield from columns(((name, count(t.runs, "run"), t.cost) for name, t in groups.items()), "  ")
    yield f"\nIn all: {totals.total(runs).in_words()}."


@command(Guard.READ, "run list ada --since 8h", under=run)
@click.argument("actor", required=False, shell_complete=completing.actors)
@click.option(
    "--since", metavar="WHEN", help=f"A duration, a time or a date. [default: the last {_USUAL} runs]"
)
def list_(fam: Fam, actor: str | None, since: str | None) -> Reply:
    """List runs, oldest first, with their totals by agent and by task."""
    now, book = fam.clock(), Book(fam)
    found = book.latest(_USUAL, actor or "") if since is None else book.every(_start(since, now))
    runs = [one for one in found if actor in (None, one.actor)][::-1]
    if actor and not runs:
        fam.check_member(actor)

    def row(one: Record) -> tuple[str, ...]:
        when, cost = clock_time(one.started_at, now), totals.money(one.cost_usd, one.cost_estimated)
        return (
            short(one.id),
            when,
            one.actor,
            one.state,
            span(one.length(now)),
            cost,
            one_line(one.subject, 70),
        )

    return Reply(
        [one.as_json() for one in runs],
        lambda: [*columns(map(row, runs)), *_total_lines(runs)] if runs else ["No runs."],
    )


def _step_lines(step: Step, full: bool) -> Iterator[str]:
    if step.kind == END and step.outcome == OK:
        return
    if step.is_prose:
        yield quoted(step.text)
        return
    yield step.line
    if full and step.kind != END:
        yield from map(quoted, filter(None, [step.text * (step.text != step.line[2:]), step.body]))
    elif step.trouble:
        yield f"  {step.trouble}"


def _print(step: Step, full: bool) -> None:
    for line in _step_lines(step, full):
        say(line)


def _figures(one: Record, now: float) -> str:
    used = (
        f"{totals.tokens(one.tokens_in)} tokens in, {totals.tokens(one.tokens_out)} out, "
        if one.tokens_in is not None
        else ""
    )
    killed = f" {one.summary}" if one.summary == record.KILLED else ""
    return (
        f"{one.state.capitalize()}, {span(one.length(now))}, {used}cost "
        f"{totals.money(one.cost_usd, one.cost_estimated)}.{killed}"
    )


def _follow(fam: Fam, one: Record, full: bool, is_quiet: bool) -> Record:
    """A step is printed once it is whole: a call when it has returned, and words when something follows them."""
    steps, shown, book = Transcript(record.events_path(fam, one)), 0, Book(fam)
    while True:
        one = book.find(one.id)
        steps.refresh()
        while shown < len(steps) and not is_quiet and (one.state != RUNNING or steps.is_whole(shown)):
            _print(steps[shown], full)
            shown += 1
        if one.state != RUNNING:
            return one
        time.sleep(_TICK)


@command(Guard.READ, "run show 3f9c01ab --follow", under=run)
@click.argument("reference", metavar="ID")
@click.option("--follow", "-f", is_flag=True, help="Go on until the run ends.")
@click.option("--full", is_flag=True, help="Show each command's output and each edit's lines.")
def show(fam: Fam, reference: str, follow: bool, full: bool) -> Reply:
    """Print a run's transcript."""
    one = Book(fam).find(reference)
    if not wants_json():
        say(
            f"Run {short(one.id)} of {one.actor}, at "
            f"{local(one.started_at)}{f', with {one.model}' if one.model else ''}"
        )
    one = _follow(fam, one, full, wants_json()) if follow else one
    path = record.events_path(fam, one)
    if wants_json():
        return Reply(one.as_json() | {"events": list(events.read(path))}, "")
    for step in () if follow else Transcript(path).refresh().steps():
        _print(step, full)
    if not files.exists(path):
        say("Its events are no longer kept.")
    if printed := status.output_so_far(fam, one):
        say(quoted(printed))
    return Reply(None, _figures(one, fam.clock()))


@command(Guard.OPERATOR, "run stop ada", under=run)
@click.argument("actor", shell_complete=completing.actors)
def stop(operator: Operator, actor: str) -> Reply:
    """End an agent's run. Its mail goes along with the next wake, and causes none."""
    from famstore.oversight.actions import stopping

    return carried_out(stopping.stop_runs(operator, [actor]))
