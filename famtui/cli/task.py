"""`task …`: the leased queue."""

from collections.abc import Iterator
from functools import cache

import click

from famstore.disk import files
from famstore.fam.handles import Agent, Fam, Operator, Writer
from famstore.notes import recall
from famstore.tasks import questions, queue
from famstore.tasks import task as tasks
from famstore.tasks.task import CLAIMED, DONE, OPEN, Task
from famstore.text import count, listed, one_line, short, span
from famtui.cli import completing
from famtui.cli.commands import (
    Duration,
    Guard,
    carried_out,
    command,
    group,
    misspelling,
    payload_from,
    text_from,
)
from famtui.cli.mail import payload_lines
from famtui.cli.note import hit_lines
from famtui.cli.output import NOTHING_THERE, Reply, columns

task = group(
    "task", "The queue of work. A claim is a lease, which runs out unless it is renewed.", "task list"
)
_id = click.argument("task_id", metavar="ID")
_ttl = click.option(
    "--ttl", type=Duration(), default="10m", show_default=True, help="How long the lease lasts."
)
_cites = click.option("--cites", multiple=True, metavar="NOTE", help="A note that you relied on.")
_after = click.option(
    "--after", metavar="ID,ID", help="It waits until these are done, and their changes have arrived."
)
_priority = click.option("--priority", type=int, metavar="N", help="Higher goes first. [default: 0]")
_LAST_DONE = 20


@command(Guard.WRITE, 'task post "Add a rate limit to /orders" --for bo', under=task)
@click.argument("text", required=False)
@click.option(
    "--for", "owner", metavar="ACTOR", help="Suggest an owner, who is told.", shell_complete=completing.actors
)
@click.option("--type", default="task", metavar="T", show_default=True, help="The task's type.")
@click.option("--payload", metavar="JSON", help="An object. TEXT is added to it as `text`.")
@_after
@_priority
def post(
    writer: Writer,
    text: str | None,
    owner: str | None,
    type: str,
    payload: str | None,
    after: str | None,
    priority: int | None,
) -> Reply:
    """Add a task to the queue, and list similar tasks and decisions."""
    posted = queue.post(
        writer,
        payload_from(text, payload),
        type=type,
        suggested_owner=owner,
        after=after or "",
        priority=priority or 0,
    )
    similar = recall.similar_work(writer.fam, posted)
    lines = [f"Posted task {short(posted.id)}{f' for {owner}' if owner else ''}."]
    lines += ["Check that it is not the same as:", *hit_lines(similar, "  ")] if similar else []
    notes = recall.notes_on(writer.fam, posted)
    lines += ["These notes bear on it:", *hit_lines(notes, "  ")] if notes else []
    return Reply(posted.stored | {"similar": similar, "notes": notes}, "\n".join(lines))


@command(Guard.WRITE, "task edit 93020ba0 --after 5b0e91aa --priority 2", under=task)
@_id
@click.argument("text", required=False)
@click.option("--for", "owner", metavar="ACTOR", help="Suggest an owner.", shell_complete=completing.actors)
@_after
@_priority
def edit(
    writer: Writer, task_id: str, text: str | None, owner: str | None, after: str | None, priority: int | None
) -> Reply:
    """Change a task that is in the queue. An empty --for or --after clears it."""
    if (text, owner, after, priority) == (None,) * 4:
        raise click.UsageError("Give TEXT, --for, --after or --priority.")
    words = None if text is None else text_from(text)
    edited = queue.edit(writer, task_id, words, suggested_owner=owner, after=after, priority=priority)
    return Reply(edited.stored, f"Edited task {short(edited.id)}.")


@command(Guard.OPERATOR, 'task retry 93020ba0 "Use the existing cache"', under=task)
@_id
@click.argument("text", required=False)
def retry(operator: Operator, task_id: str, text: str | None) -> Reply:
    """Make a dropped, cancelled or stalled task ready again, with TEXT added to it."""
    from famstore.oversight.actions import retrying

    return carried_out(retrying.retry(operator, task_id, text_from(text)))


@command(Guard.AGENT, "task claim --ttl 30m", under=task)
@click.argument("task_id", metavar="[ID]", required=False)
@click.option("--type", metavar="T", help="Only a task of this type.")
@click.option(
    "--for", "owner", metavar="ACTOR", help="Only one suggested for ACTOR.", shell_complete=completing.actors
)
@_ttl
def claim(agent: Agent, task_id: str | None, type: str | None, owner: str | None, ttl: float) -> Reply:
    """Lease a task: the named one, or the first that is ready and matches."""
    claimed = queue.claim(agent, task_id, type=type, suggested_owner=owner, ttl=ttl)
    if claimed is None:
        if refusal := misspelling(agent.fam, owner):
            raise refusal
        return Reply(None, "No task to claim.", NOTHING_THERE)

    def text() -> Iterator[str]:
        yield f"Claimed task {short(claimed.id)} for {span(ttl)}."
        if claimed.swept_from:
            yield f"It was swept from {one_line(claimed.swept_from)}, who may have done part of it."
        from famstore.loops import briefs

        yield from briefs.on_claiming(agent, claimed) or payload_lines(claimed.payload)

    return Reply(claimed.stored, text)


@command(Guard.READ, "task show 93020ba0", under=task)
@_id
def show(fam: Fam, task_id: str) -> Reply:
    """Show all of a task: its text, its plan's goal and rules, what it builds on, and any open question."""
    from famstore.loops import briefs
    from famstore.pipeline import Pipeline

    found, pipeline = questions.as_kept(fam, tasks.find(fam, task_id)), Pipeline(fam)
    stage, made = pipeline.task(found).stage, pipeline.reader.of_task(found.id)
    brief = [*briefs.of_task(fam, found, most=0), "", briefs.how_to_test(fam)]
    lines = [f"Task {found.name}: {stage}" + f", {found.owner}'s" * bool(found.owner) + "."]
    lines += (f"Proposal {short(one.id)} ({one.state}): {one.summary}" for one in made)
    data: dict[str, object] = {"status": found.status, "stage": stage, "proposals": [one.id for one in made]}
    data |= {
        "question": None if found.is_answered else found.question or None,
        "brief": "\n".join(brief).strip(),
    }
    return Reply(found.stored | data, "\n".join([*lines, *brief]))


@command(Guard.AGENT, 'task ask 93020ba0 "test_floor contradicts the task. Which is right?"', under=task)
@_id
@click.argument("text")
def ask(agent: Agent, task_id: str, text: str) -> Reply:
    """Ask the operator about a task, or say that it or a test is wrong. A lease is kept until the answer."""
    sent = queue.ask(agent, task_id, text_from(text))
    return Reply(
        sent.stored,
        "Asked the operator. Stop now. The answer comes as mail, and your lease is kept till then.",
    )


@command(Guard.AGENT, "task heartbeat 93020ba0", under=task)
@_id
@_ttl
def heartbeat(agent: Agent, task_id: str, ttl: float) -> Reply:
    """Renew your lease on a task."""
    renewed = queue.heartbeat(agent, task_id, ttl)
    return Reply(renewed.stored, f"Task {short(renewed.id)} is yours for {span(ttl)} more.")


@command(Guard.AGENT, 'task complete 93020ba0 "Done in commit bfa3059"', under=task)
@_id
@click.argument("text", required=False)
@click.option("--result", metavar="JSON", help="An object. TEXT is added to it as `text`.")
@_cites
def complete(
    agent: Agent, task_id: str, text: str | None, result: str | None, cites: tuple[str, ...]
) -> Reply:
    """Finish a task that you hold."""
    outcome = payload_from(text, result, "result") if text or result else None
    done = recall.finish_citing(agent, cites, lambda: queue.complete(agent, task_id, outcome))
    return Reply(done.stored, f"Completed task {short(done.id)}.")


@command(Guard.AGENT, 'task abandon 93020ba0 --reason "Needs the new schema"', under=task)
@_id
@click.option("--reason", metavar="TEXT", help="Shown to whoever claims it next.")
@_cites
def abandon(agent: Agent, task_id: str, reason: str | None, cites: tuple[str, ...]) -> Reply:
    """Put a task that you hold back in the queue."""
    reopened = recall.finish_citing(agent, cites, lambda: queue.abandon(agent, task_id, text_from(reason)))
    return Reply(reopened.stored, f"Task {short(reopened.id)} is back in the queue.")


@command(Guard.WRITE, "task sweep", under=task)
def sweep(writer: Writer) -> Reply:
    """Return every task whose lease has run out to the queue."""
    swept = queue.sweep(writer)
    lines = [
        f"Swept {count(len(swept), 'task')}.",
        *columns([(short(t.id), t.swept_from, t.summary) for t in swept], "  "),
    ]
    return Reply({"swept": [one.stored for one in swept]}, "\n".join(lines))


def _state(one: Task, now: float) -> str:
    if one.status != CLAIMED:
        return "cancelled" if one.is_cancelled else one.status
    if one.question:
        return one.why_kept
    left = one.lease_expires_at - now
    return f"{span(left)} left" if left > 0 else f"expired {span(-left)}"


@command(Guard.READ, "task list", under=task)
@click.option("--all", "everything", is_flag=True, help=f"Every done task, not only the last {_LAST_DONE}.")
def list_(fam: Fam, everything: bool) -> Reply:
    """List the claimed, open and done tasks."""
    done = files.names(tasks.folder(fam, DONE))[0 if everything else -_LAST_DONE :]
    found, now = (
        [
            *(questions.as_kept(fam, one) for one in tasks.leases(fam)),
            *tasks.readable(fam, OPEN),
            *tasks.readable(fam, DONE, names=done),
        ],
        fam.clock(),
    )
    from famstore.pipeline import Pipeline, Stage

    (pipeline := Pipeline(fam, known=found)).open_changes()
    judged = list(map(pipeline.task, found))
    names = cache(
        lambda ids: listed((one.name if (one := pipeline.find(each)) else short(each) for each in ids), 3)
    )
    rows = (
        (
            short(t.id),
            f"after {names(awaited.ids)}" if awaited else str(stage) if t.status == DONE else _state(t, now),
            t.owner or (t.suggested_owner and f"for {t.suggested_owner}"),
            t.summary + f" (added by {t.added_by})" * bool(t.added_by),
        )
        for t, stage, awaited, _ in judged
    )
    data = [
        t.stored | {"status": t.status, "ready": stage is Stage.READY, "stage": stage}
        for t, stage, _, _ in judged
    ]
    return Reply(data, lambda: columns(rows) or ["There are no tasks."])
