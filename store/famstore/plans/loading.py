"""Posting a plan's tasks, all or none. Loading the same file again adds only what is new."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from graphlib import TopologicalSorter
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from famstore import git
from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.fam import journal, registry, repo
from famstore.fam.handles import Fam, Writer
from famstore.plans import parsing, record
from famstore.plans.record import Entry, Loaded
from famstore.programs import BROKERED
from famstore.sandbox import inside
from famstore.tasks import batch, queue
from famstore.tasks.task import Task
from famstore.text import count, from_home

_LONGEST = 4 * 2**20
_ALIKE = 0.9


class Draft(NamedTuple):
    file: str
    plan: parsing.Plan
    known: dict[str, Entry]
    """By label, the items that an earlier load posted."""

    @property
    def new(self) -> list[parsing.Item]:
        return [item for item in self.plan.tasks if item.label not in self.known]

    def steps(self) -> Iterator[list[parsing.Item]]:
        """The new tasks, in groups that wait only for earlier groups."""
        new = {item.label: item for item in self.new}
        (
            order := TopologicalSorter(
                {label: [a for a in item.after if a in new] for label, item in new.items()}
            )
        ).prepare()
        while ready := order.get_ready():
            yield sorted((new[label] for label in ready), key=lambda item: item.line)
            order.done(*ready)


def _shown_name(fam: Fam, path: Path) -> str:
    """From the top of its checkout, so that it is the same plan in any worktree."""
    tops = [checkout.top for checkout in registry.checkouts(fam) if path.is_relative_to(checkout.top)]
    return str(path.relative_to(max(tops, key=lambda top: len(top.parts)))) if tops else from_home(path)


def _file_name(file: str) -> str:
    return f"plan-{sha256(ascii(file).encode()).hexdigest()[:16]}.json"


def _known(plan: parsing.Plan, before: Loaded | None) -> dict[str, Entry]:
    """By their words, since numbers shift; or by their label, if only a slip in the words was mended."""
    by_title: dict[str, list[Entry]] = {}
    for entry in before.entries if before else ():
        by_title.setdefault(entry.title, []).append(entry)
    known = {}
    for item in (*plan.tasks, *plan.ticked):
        if same := by_title.get(item.title):
            known[item.label] = same.pop(
                next((n for n, entry in enumerate(same) if entry.label == item.label), 0)
            )
    left = {entry.label: entry for entries in by_title.values() for entry in entries}
    for item in (item for item in plan.tasks if item.label not in known and item.label in left):
        old = left[item.label].title
        if SequenceMatcher(None, old, item.title).ratio() >= _ALIKE and re.findall(r"\d+", old) == re.findall(
            r"\d+", item.title
        ):
            known[item.label] = left[item.label]
    return known


def _contents(path: Path) -> bytes | None:
    """A confined run lends the file that it has opened, since its path may lead anywhere out here."""
    if BROKERED not in os.environ:
        return files.read(path)
    return os.pread(int(lent), _LONGEST + 1, 0) if (lent := os.environ.get(inside.LENT_FILE)) else None


def read(fam: Fam, path: Path, *, in_order: bool = False) -> Draft:
    file = _shown_name(fam, repo.real(Path(os.environ.get(inside.CALLERS_FOLDER, ""), path)))
    try:
        if (data := _contents(path)) is None:
            raise Refused("there is no such file.")
        if len(data) > _LONGEST:
            raise Refused("it is over 4 MiB.", remedy="Split it.")
        plan = parsing.parse(codec.decode_text(data), fam.agents(), in_order=in_order)
    except Refused as refusal:
        cause = f"{refusal.cause}." if isinstance(refusal, Damaged) else refusal.cause
        raise Refused(
            f"{path}{', ' if cause.startswith('line ') else ': '}{cause}", remedy=refusal.remedy
        ) from refusal
    return Draft(file, plan, _known(plan, record.load(fam, _file_name(file))))


def post(writer: Writer, draft: Draft) -> dict[str, str]:
    """Gives each task's id, by its label."""
    fam, name = writer.writable(), _file_name(draft.file)
    trunk = _trunk(fam)
    files.make_folder(fam.root / "tasks")
    with queue.changing(writer):
        if _known(draft.plan, before := record.load(fam, name)) != draft.known:
            raise Refused(f"{draft.file} has just been loaded by someone else.", remedy="Load it again.")
        ids = {label: entry.id for label, entry in draft.known.items()}
        drafts = {item.label: _task(writer, draft.file, item, trunk) for item in draft.new}
        ids |= {label: one.id for label, one in drafts.items()}
        made = [
            queue.waiting_for(drafts[item.label], [ids[label] for label in item.after]) for item in draft.new
        ]
        if made or (before and before.context != draft.plan.context):
            items = (item for item in (*draft.plan.tasks, *draft.plan.ticked) if item.label in ids)
            entries = [Entry(item.label, item.title, ids[item.label]) for item in items]
            current = set(ids.values())
            gone = [each for each in before.entries if each.id not in current] if before else []
            loaded = Loaded(
                draft.file, draft.plan.title, fam.clock(), (*entries, *gone), len(entries), draft.plan.context
            )
            batch.post(fam, made, {name: codec.encode(loaded)})
            journal.record(writer, "load", "plan", "", summary=f"{draft.file}: {count(len(made), 'task')}")
    return ids


def _trunk(fam: Fam) -> str:
    """The branch that the plan will belong to."""
    with suppress(Refused):
        return git.branch(registry.operator_checkout(fam).top) or ""
    return ""


def _task(writer: Writer, file: str, item: parsing.Item, trunk: str) -> Task:
    payload = {"text": item.text, "plan": " › ".join(filter(None, [file, item.heading]))}
    try:
        return queue.draft(
            writer,
            payload | ({"suggested_owner": item.owner} if item.owner else {}),
            label=item.label,
            trunk=trunk,
            plan=_file_name(file),
        )
    except Refused as refusal:
        raise Refused(f"{file}, line {item.line}: {refusal.cause}", remedy=refusal.remedy) from refusal
