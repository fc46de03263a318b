"""`plan`: a Markdown list as tasks, and how far they have got."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from famstore.errors import Refused
from famstore.fam import identity
from famstore.fam.handles import Fam
from famstore.text import count, listed, one_line, short
from famtui.cli.commands import Guard, check_writable, command, group, yes_option
from famtui.cli.output import Reply, columns, warn

if TYPE_CHECKING:
    from famstore.plans.loading import Draft

plan = group("plan", "A night's work, from a Markdown list.", "plan load PLAN.md")


def _order(draft: "Draft", in_order: bool) -> Iterator[str]:
    rows = (
        (
            f"Step {number}" * (item is step[0]),
            item.label,
            one_line(item.title or item.text, 70),
            f"@{item.owner}" * bool(item.owner),
            f"after {listed(item.after, 5)}" * bool(item.after),
        )
        for number, step in enumerate(draft.steps(), 1)
        for item in step
    )
    if lines := columns(rows, "  "):
        yield from ("In the order in which they can start:", *lines)
    left_out = {
        "Loaded before": [item for item in draft.plan.tasks if item.label in draft.known],
        "Ticked, so done": draft.plan.ticked,
        "Optional, so skipped": draft.plan.optional,
    }
    yield from (
        f"{why}: {listed((item.label for item in items), 30)}." for why, items in left_out.items() if items
    )
    if left_out["Loaded before"]:
        yield "Those stay as they were posted, whatever the file says now. `famtui task edit` changes one."
    if any(item.is_side_by_side for item in draft.new) and not in_order:
        yield "Its [P] marks count only with --in-order. Without it, items wait only for what they name."


@command(Guard.READ, "plan load PLAN.md --in-order", under=plan, who=Guard.WRITE.value)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--in-order",
    is_flag=True,
    help="Each waits for the one before, but neighbours marked [P] run side by side.",
)
@click.option("--dry-run", is_flag=True, help="Show the order, and post nothing.")
@yes_option
def load(fam: Fam, file: Path, in_order: bool, dry_run: bool, yes: bool) -> Reply:
    """Post each open item of a Markdown list as a task: all of them, or none.

    `@ada` suggests an owner, and `(after 1, 2)` orders it. Loading a file again adds only what is new.
    """
    from famstore.plans import loading

    draft, ids = loading.read(fam, file, in_order=in_order), dict[str, str]()
    lines, new = list(_order(draft, in_order)), count(len(draft.new), "task")
    if not (draft.plan.tasks or draft.known):
        raise Refused(f"{file}: every item is ticked or optional, so there is nothing to post.")
    if not dry_run:
        check_writable()
        writer = identity.as_caller(fam)
        if draft.new and not yes:
            warn("\n".join([*lines, f"Post {new}? [y/N] "]), end="")
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise Refused("Cancelled.")
            lines = []
        ids = loading.post(writer, draft)
    posted = (
        f"Posted {new}. `famtui start --train` sets the agents to work."
        if draft.new
        else "Nothing in it is new."
    )
    tasks = [
        {
            "label": item.label,
            "text": item.text,
            "after": item.after,
            "owner": item.owner or None,
            "line": item.line,
        }
        | ({} if dry_run else {"id": ids[item.label]})
        for item in draft.new
    ]
    skipped = {"ticked": draft.plan.ticked, "optional": draft.plan.optional}
    data = {"file": draft.file, "dry_run": dry_run, "tasks": tasks, "loaded_before": list(draft.known)}
    data |= {why: [item.label for item in items] for why, items in skipped.items()}
    return Reply(data, "\n".join([*lines, f"It would post {new}." if dry_run else posted]))


@command(Guard.READ, "plan show", under=plan)
def show(fam: Fam) -> Reply:
    """Show where each task of the last plan stands, and what it has cost."""
    from famstore.pipeline import Pipeline, progress
    from famstore.plans import record
    from famstore.runs import totals
    from famstore.runs.record import Book

    if not (name := record.latest_name(fam)) or not (loaded := record.load(fam, name)):
        return Reply(
            {"file": None, "tasks": []}, "No plan has been loaded. `famtui plan load FILE` reads one."
        )
    (pipeline := Pipeline(fam)).open_changes()
    planned = pipeline.tasks(loaded.ids)
    found = [each.task for each in planned]
    names = {one.id: one.name for one in found}
    costs = totals.by_task(Book(fam).every(min((one.created_at for one in found), default=fam.clock())))
    tasks, rows = [], []
    for one, stage, awaited, _ in planned:
        spent, owner = (
            costs[one.id][1] if one.id in costs else totals.Total(),
            one.owner or one.suggested_owner,
        )
        about = {
            "id": one.id,
            "label": one.label,
            "text": one.payload.get("text", one.summary),
            "state": stage,
        }
        order = {
            "after": [names.get(each, each) for each in one.after],
            "waiting_on": [each.name for each in awaited],
        }
        tasks.append(about | order | {"owner": owner or None, "cost_usd": spent.cost_usd})
        rows.append(
            (
                one.name,
                short(one.id),
                f"{stage} on {listed((each.name for each in awaited), 4)}" if awaited else stage,
                owner,
                spent.cost * bool(spent.cost_usd),
                one_line(one.summary, 70),
            )
        )
    done, total = progress(planned)
    data = {"file": loaded.file, "done": done, "total": total, "tasks": tasks}
    return Reply(data, lambda: [f"{loaded.file}: {done:,} of {total:,} done", *columns(rows, "  ")])
