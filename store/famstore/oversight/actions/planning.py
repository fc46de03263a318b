"""Loading a plan, as a preview and a report."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from famstore.errors import Refused
from famstore.fam import registry
from famstore.fam.handles import Fam, Operator
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.oversight.reports import plan_preview
from famstore.pipeline import loading
from famstore.pipeline.reloading import Draft
from famstore.plans import record
from famstore.text import count, listed, one_line

USUAL_FILE = "PLAN.md"
DOES_NOT_LOAD, NOTHING_NEW = "it does not load", "nothing in it is new"
_MOST_SHOWN = 200


def path_of(fam: Fam, file: str) -> Path:
    """From the top of the operator's checkout."""
    return registry.operator_checkout(fam).top / os.path.expanduser(file.strip())


def last_file(fam: Fam) -> str:
    loaded = record.latest(fam)
    return loaded.file if loaded and not (loaded.added_by or loaded.is_of_issues) else USUAL_FILE


def in_brief(fam: Fam, file: str) -> str:
    """What loading it would do. Empty if there is no such file."""
    try:
        if not file.strip() or not (path := path_of(fam, file)).exists():
            return ""
        draft = loading.read(fam, path)
    except Refused:
        return DOES_NOT_LOAD
    new, changed = plan_preview.changes(draft)
    parts = [f"{count(new, 'new task')}, in {count(len(draft.steps()), 'step')}"] * bool(new)
    return ", and ".join([*parts, *[f"{changed:,} changed"] * bool(changed)]) or NOTHING_NEW


def _post(operator: Operator, draft: Draft, are_the_same: Sequence[int] = ()) -> Report:
    unsure = list(draft.unsure)
    loading.post(operator, draft := draft.settled([unsure[number] for number in are_the_same]))
    done = plan_preview.in_words(draft, "posted", "changed")
    return Report(f"{done.capitalize()}." if done else f"Nothing in {draft.file} is new.")


def load(operator: Operator, file: str) -> Outcome:
    draft = loading.read(operator.fam, path_of(operator.fam, file))
    plan_preview.check_has_work(draft, file)
    if not (what := plan_preview.in_words(draft, "post", "change")):
        return _post(operator, draft)
    rows = [
        f"{f'Step {number}' * (item is step[0]):<8}{one_line(item.label, 20)} {one_line(item.title, 70)}"
        + (f"  after {listed(item.after, 5)}" if item.after else "")
        for number, step in enumerate(draft.steps(), 1)
        for item in step
    ]
    rows[_MOST_SHOWN:] = [f"and {len(rows) - _MOST_SHOWN:,} more"] * (len(rows) > _MOST_SHOWN)
    same = (f"It is the same task: {plan_preview.resemblance(*each)}" for each in draft.unsure.items())
    lines = (*rows, *plan_preview.remarks(draft.settled(())))
    title = f"{draft.file}: {what}?"
    return Preview(title, "Load", lines, partial(_post, operator, draft), options=tuple(same))
