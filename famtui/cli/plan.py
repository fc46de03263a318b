"""`plan`: a goal as a plan, a plan as tasks, and how far they have got."""

import os
import shlex
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import identity
from famstore.fam.handles import Fam, Operator
from famstore.fam.names import OPERATOR
from famstore.text import count, listed, one_line, short
from famtui.cli.commands import Guard, carried_out, check_writable, command, ending_cleanly, group, yes_option
from famtui.cli.output import YES, Reply, ask, columns, warn

if TYPE_CHECKING:
    from famstore.pipeline.reloading import Draft
    from famstore.plans.plan import Item

plan = group("plan", "A night's work: draft it, load it, and see how far it has got.", "plan load PLAN.md")


def _after(item: "Item") -> str:
    return f"after {one_line(listed(item.after, 5))}" if item.after else ""


def _order(draft: "Draft") -> list[str]:
    rows = (
        (
            f"Step {number}" * (item is step[0]),
            one_line(item.label, 20),
            one_line(item.title or item.text, 70),
            f"@{item.owner}" * bool(item.owner),
            _after(item),
        )
        for number, step in enumerate(draft.steps(), 1)
        for item in step
    )
    heading = f"Read as {draft.plan.form}. In the order in which they can start:"
    return [heading, *lines] if (lines := columns(rows, "  ")) else []


def _settled(draft: "Draft") -> "Draft":
    from famstore.oversight.reports.plan_preview import resemblance

    rewordings = []
    for item, earlier in draft.unsure.items():
        answer = ask(f"{resemblance(item, earlier)}\nIs it new work? [y: post it, n: it is the same task]")
        if answer not in (*YES, "n", "no"):
            raise Refused("Cancelled.")
        rewordings += [item] * answer.startswith("n")
    return draft.settled(rewordings)


def _as_json(draft: "Draft") -> Json:
    from famstore.pipeline.reloading import Fate

    def labels(items: "Iterable[Item]") -> list[str]:
        return [item.label for item in items]

    tasks = [
        {
            "label": item.label,
            "text": item.text,
            "after": _merged(item.after, item.follows),
            "needs": item.after,
        }
        | {"owner": item.owner or None, "line": item.line}
        for item in draft.new
    ]
    return {
        "file": draft.file,
        "form": draft.plan.form,
        "tasks": tasks,
        "joined": draft.plan.joined,
        "ticked": labels(draft.plan.ticked),
        "ticked_off": labels(draft.ticked_off),
        "optional": labels(draft.plan.optional),
        "left_out": [each._asdict() for each in draft.plan.left_out],
        "unread": [each._asdict() for each in draft.plan.unread],
        "loaded_before": labels(draft.known),
        "landed": labels(item for item, earlier in draft.known.items() if earlier.is_over),
        "reworded": labels(draft.those(Fate.REWORDED, Fate.RETRIED)),
        "too_late": labels(draft.those(Fate.TOO_LATE)),
        "rearranged": labels(draft.rearranged()),
        "gone": [
            {"id": each.entry.id, "title": each.entry.title, "state": each.stage} for each in draft.gone
        ],
        "resembles": [
            {"label": item.label, "id": each.entry.id, "title": each.entry.title}
            for item, each in draft.unsure.items()
        ],
    }


@cache
def _merged(after: tuple[str, ...], follows: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*after, *follows)))


def _is_the_operator(fam: Fam) -> bool:
    """A preview is the operator's unless an agent is named."""
    with suppress(Refused):
        return identity.as_caller(fam).name == OPERATOR
    return True


@command(Guard.READ, "plan load PLAN.md", under=plan, who=Guard.WRITE.value)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--in-order",
    is_flag=True,
    help="Each waits for the one before, but neighbours marked [P] run side by side.",
)
@click.option(
    "--any-order", is_flag=True, help="Each waits only for what it names, whatever the file's form."
)
@click.option("--dry-run", is_flag=True, help="Show what would be posted, and post nothing.")
@yes_option
def load(fam: Fam, file: Path, in_order: bool, any_order: bool, dry_run: bool, yes: bool) -> Reply:
    """Post a plan's open items as tasks: all of them, or none.

    FILE is a Markdown list, headings or a table, or what Spec Kit, Kiro, OpenSpec, Task Master, beads, Ralph or
    Backlog.md wrote. `@ada` suggests an owner, and `(after 1, 2)` orders an item. Loading a file again shows what
    has changed.
    """
    from famstore.oversight.reports import plan_preview
    from famstore.pipeline import loading

    if in_order and any_order:
        raise click.UsageError("Give --in-order or --any-order, not both.")
    if not dry_run:
        check_writable()
    writer = None if dry_run else identity.as_caller(fam)
    order = in_order if in_order or any_order else None
    draft = loading.read(fam, file, order, is_operators=_is_the_operator(fam))
    plan_preview.check_has_work(draft, file)
    draft = _settled(draft) if writer and not yes else draft
    lines, what = [*_order(draft), *plan_preview.remarks(draft)], partial(plan_preview.in_words, draft)
    data: Json = _as_json(draft) | {"dry_run": dry_run}
    if not writer:
        return Reply(data, "\n".join([*lines, f"It would {what('post', 'change') or 'post 0 tasks'}."]))
    if what("post", "change") and not yes:
        if ask("\n".join([*lines, f"{what('post', 'change').capitalize()}? [y/N]"])) not in YES:
            raise Refused("Cancelled.")
        lines = []
    ids = loading.post(writer, draft)
    for task in data["tasks"]:
        task["id"] = ids[task["label"]]
    done = what("posted", "changed").capitalize()
    ending = f"{done}. `famtui start --train` sets the agents to work." if done else "Nothing in it is new."
    return Reply(data, "\n".join([*lines, ending]))


@command(Guard.OPERATOR, 'plan draft "Add paging to the user list"', under=plan)
@click.argument("goal")
@click.option("--agent", default="", metavar="NAME", help="Who drafts it. By default, the first who is free.")
@click.option(
    "--out", default="PLAN.md", type=click.Path(path_type=Path), help="The file to write.", show_default=True
)
def draft(operator: Operator, goal: str, agent: str, out: Path) -> Reply:
    """Have one agent read the repo and write a plan, for you to edit and load.

    GOAL is a sentence, or a file in any form. The agent sees your last commit, in the sandbox, and can change
    nothing. Nothing is posted.
    """
    from famstore.disk import files
    from famstore.prompting import drafting
    from famtui.cli.progress import Progress
    from famtui.programs.runner import runner_for

    wanted = drafting.goal_of(goal)
    if out.is_dir() or not os.access(folder := out.resolve().parent, os.W_OK) or not folder.is_dir():
        raise Refused(
            f"{out} can't be written.", remedy="Give --out the name of a file, in a folder that is there."
        )
    if (replaces := files.read(out.resolve())) is not None and ask(f"Replace {out}? [y/N]") not in YES:
        raise Refused(f"{out} is as it was.", remedy="Give another name with --out.")
    with Progress() as progress:
        drafted = drafting.draft(
            operator,
            wanted,
            agent,
            runner_for,
            ending_cleanly(),
            lambda doing, spent: progress.show(doing, spent.cost * (spent.cost_usd is not None)),
        )
    if not drafted.text.strip():
        raise Refused(
            f"{drafted.actor} gave no answer ({drafted.spent.in_words()}).",
            remedy="Try again, or try another agent.",
        )
    path, cost = os.path.relpath(saved := drafting.save(drafted, out, replaces)), drafted.spent.in_words()
    if drafted.plan and saved != out.resolve():
        warn(f"{out} has changed since this began, so it is left as it is.")
    data = {
        "file": path,
        "agent": drafted.actor,
        "cost_usd": drafted.spent.cost_usd,
        "runs": drafted.spent.runs,
    }
    if not drafted.plan:
        cause = f"{drafted.actor}'s draft does not load ({cost}): {drafted.problem}"
        raise Refused(cause, remedy=f"It is kept in {path}. Mend it there, or draft again.")
    tasks = drafted.plan.tasks
    rows = ((one_line(item.label, 20), one_line(item.title, 70), _after(item)) for item in tasks)
    ending = f"Read and edit it. Then `famtui plan load {shlex.quote(path)}` posts it."
    lines = [
        f"{drafted.actor} drafted {count(len(tasks), 'task')} in {path} ({cost}):",
        *columns(rows, "  "),
        ending,
    ]
    return Reply(data | {"tasks": len(tasks)}, "\n".join(lines))


@command(Guard.OPERATOR, "plan issues --label famtui", under=plan)
@click.argument("numbers", metavar="[N]...", nargs=-1)
@click.option("--label", default="", metavar="L", help="Take every open issue that has this label.")
@yes_option
def issues(operator: Operator, numbers: tuple[str, ...], label: str, yes: bool) -> Reply:
    """Post issues from the repo's forge as tasks, each after those that block it.

    You see exactly the text that agents will get. Doing it again posts only what is new.
    """
    from famstore.oversight.actions import taking_issues

    if not (numbers or label.strip()):
        raise click.UsageError("Give the issues' numbers, or --label.")
    return carried_out(taking_issues.take(operator, list(map(taking_issues.number_of, numbers)), label), yes)


@command(Guard.READ, "plan show", under=plan)
def show(fam: Fam) -> Reply:
    """Show where each task of the last plan stands, and what it has cost."""
    from famstore.pipeline import Pipeline, progress
    from famstore.plans import record
    from famstore.runs import totals
    from famstore.runs.record import Book
    from famstore.tasks.task import OPEN, leases, readable

    if not (loaded := record.latest(fam)):
        return Reply(
            {"file": None, "tasks": []}, "No plan has been loaded. `famtui plan load FILE` reads one."
        )
    live = [*readable(fam, OPEN), *leases(fam)]
    changes = (pipeline := Pipeline(fam, known=live)).open_changes()
    planned, own = pipeline.tasks(loaded.ids), set(loaded.ids)
    others = [*(one.id for one in live), *(each for change in changes for each in change.proposal.tasks)]
    added = pipeline.tasks(each for each in others if each not in own)
    found = [each.task for each in (*planned, *added)]
    names = {one.id: one.name for one in found}
    costs = totals.by_task(Book(fam).every(min((one.created_at for one in found), default=fam.clock())))
    tasks, rows = [], []
    named = cache(lambda ids: [names.get(each, each) for each in ids])
    for one, stage, awaited, _ in (*planned, *added):
        spent, owner = (
            costs[one.id][1] if one.id in costs else totals.Total(),
            one.owner or one.suggested_owner,
        )
        about = {
            "id": one.id,
            "label": one.label,
            "text": one.payload.get("text", one.summary),
            "state": stage,
            "added_by": one.added_by or None,
        }
        order = {
            "after": named(_merged(one.after, one.follows)),
            "waiting_on": named(awaited.ids),
        }
        tasks.append(about | order | {"owner": owner or None, "cost_usd": spent.cost_usd})
        rows.append(
            (
                one.name,
                short(one.id),
                f"{stage} on {listed(named(awaited.ids), 4)}" if awaited else str(stage),
                owner,
                spent.cost * bool(spent.cost_usd),
                one_line(one.summary, 70) + f" (added by {one.added_by})" * bool(one.added_by),
            )
        )
    done, total = progress(planned)
    data = {
        "file": loaded.file,
        "done": done,
        "total": total,
        "tasks": tasks[: len(planned)],
        "others": tasks[len(planned) :],
    }
    lines = columns(rows, "  ")
    lines[len(planned) : len(planned)] = ["Not in it:"] * bool(added)
    whose = f", which {loaded.added_by} loaded" * bool(loaded.added_by)
    return Reply(data, "\n".join([f"{loaded.file}{whose}: {done:,} of {total:,} done", *lines]))
