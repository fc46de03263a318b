"""Posting a forge's issues as tasks, after a preview of the very text that agents will get."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

from famstore.errors import Refused
from famstore.fam.handles import Operator
from famstore.forge import issues
from famstore.forge.remote import Remote
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.oversight.reports import plan_preview
from famstore.pipeline import loading
from famstore.pipeline.reloading import Draft, Fate
from famstore.text import listed, one_line, quote


def number_of(text: str) -> int:
    if not (found := re.fullmatch(r"#?0*([1-9][0-9]{0,9}),?", text.strip())):
        raise Refused(f"{one_line(text, 70)!r} is not an issue's number.", remedy="Give one such as 12.")
    return int(found[1])


def _texts(draft: Draft) -> Iterator[str]:
    reworded = draft.those(Fate.REWORDED, Fate.RETRIED)
    for item in (*(item for step in draft.steps() for item in step), *reworded):
        notes = [f"after {listed(item.after, 12)}"] * bool(item.after) + ["reworded"] * (item in reworded)
        yield ", ".join([item.label, *notes])
        yield from (f"  {line}" for line in quote(item.text).splitlines())


def _post(operator: Operator, chosen: issues.Chosen, remarks: Sequence[str] = ()) -> Report:
    ids, done = (
        loading.post(operator, draft := chosen.draft),
        plan_preview.in_words(draft, "posted", "changed"),
    )
    tasks = [
        {"id": ids[item.label], "label": item.label, "text": item.text, "after": item.after}
        for item in draft.new
    ]
    said = f"{done.capitalize()}." if done else "None of those issues is new."
    return Report("\n".join([*remarks, said]), data={"tasks": tasks, "left_out": chosen.left_out})


def take(operator: Operator, numbers: Sequence[int], label: str) -> Outcome:
    with closing(Remote(fam := operator.writable())) as remote:
        chosen = issues.read(fam, remote, numbers, label.strip())
    if not (draft := chosen.draft).plan.tasks:
        raise Refused(" ".join(chosen.left_out), remedy="Name that issue too, or close it.")
    remarks = list(plan_preview.of_earlier_tasks(draft))
    if not (what := plan_preview.in_words(draft, "post", "change")):
        return _post(operator, chosen, [*remarks, *chosen.left_out])
    unknown = (
        f"{name} was filed by {one_line(author, 60) or 'someone'}, who is not known to write to the repo."
        for name, author in chosen.strangers.items()
    )
    return Preview(
        f"{what.capitalize()}?",
        "Post",
        (
            f"From {remote.address}. Agents get exactly this text, and none of the comments:",
            *_texts(draft),
            *remarks,
        ),
        partial(_post, operator, chosen),
        (*chosen.left_out, *unknown),
    )
