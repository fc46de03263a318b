"""Finding things: search, the palette with this machine's fams, and jumping to an item."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from famstore.fam import registry
from famstore.fam.handles import Fam
from famstore.oversight import records
from famstore.oversight.finding import from_home
from famstore.oversight.findings import findings
from famstore.oversight.observer import Observer
from famstore.oversight.surveying import survey
from famtui.console.content import DIM, GOOD, KEY, PLAIN, WARN, Cell, Column, Row, Selection, Table
from famtui.console.views.catalogue import address_of, depth_for
from famtui.console.views.home import needing
from famtui.console.widgets.bar import spelled

if TYPE_CHECKING:
    from famtui.console.actions import Action
    from famtui.console.desk import Desk


async def jump(desk: "Desk", kind: str, record_id: str, whose: str) -> None:
    fam = desk.operator.fam
    item = await asyncio.to_thread(records.resolve, fam, kind, record_id, whose)
    if address := address_of(item):
        desk.go(*address, depth=await asyncio.to_thread(depth_for, fam, item))


async def search(desk: "Desk", selection: Selection) -> None:
    from famtui.console.dialogs.searching import Searcher

    if hit := await desk.console.ask(Searcher(desk.operator.fam)):
        await jump(desk, hit.kind, hit.id, hit.recipient)


def _fam_row(fam: Fam, counts: dict[Fam, int]) -> Row:
    def cells(fam: Fam, now: float) -> Sequence[Cell]:
        number = counts.get(fam)
        needs = ("…", DIM) if number is None else (needing(number), WARN if number else GOOD)
        return "Switch fam", f"{name}  {where}", needs

    name, where = fam.name, from_home(Path(next(iter(fam.readable_manifest.repo_paths), fam.root)))
    return Row(str(fam.root), fam, cells)


async def palette(desk: "Desk", selection: Selection) -> None:
    from famtui.console import actions
    from famtui.console.dialogs.picker import Picker

    def cells(action: "Action", now: float) -> Sequence[Cell]:
        tone = DIM if action.why_not(selection) else PLAIN
        return (action.label, tone), (action.help, DIM), (spelled(desk.keymap.key(action.name)), KEY)

    counts: dict[Fam, int] = {}
    others = await asyncio.to_thread(
        lambda: [_fam_row(fam, counts) for fam in registry.known_fams() if fam.root != desk.operator.fam.root]
    )
    rows = [*(Row(a.name, a, cells) for a in actions.available(desk) if a.name != "palette"), *others]
    picker = Picker(
        Table("Commands", (Column(15), Column(), Column(11, right=True)), rows),
        0,
        "Type a command or a fam",
        "Run",
    )

    async def count_findings() -> None:
        for fam in (row.item for row in others):
            counts[fam] = await asyncio.to_thread(partial(_findings_in, fam))
            picker.rows.redraw()

    counting = asyncio.create_task(count_findings())
    try:
        chosen = await desk.console.ask(picker)
    finally:
        counting.cancel()
    if isinstance(chosen, Fam):
        await desk.console.open_fam(chosen)
    elif chosen:
        await actions.perform(chosen, desk, selection)


def _findings_in(fam: Fam) -> int:
    return len(findings(Observer(fam).snapshot(survey(fam)), fam.clock()))
