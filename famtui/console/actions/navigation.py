"""Going somewhere: a view, an item, a search hit, a command or another fam."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from famstore.fam import registry
from famstore.fam.handles import Fam
from famstore.oversight.findings import lookup
from famstore.oversight.findings.items import ALL
from famstore.oversight.findings.review import findings
from famstore.oversight.snapshot.history import rows_above
from famstore.oversight.snapshot.observer import Observer
from famstore.oversight.snapshot.surveying import survey
from famstore.text import from_home
from famtui.console.actions.ui import Action, Ui
from famtui.console.content import Cell, Column, Row, Selection, Table
from famtui.console.keys import spelled
from famtui.console.tones import DIM, GOOD, KEY, PLAIN, WARN
from famtui.console.views.catalogue import HOME, address_of
from famtui.console.views.home import SNOOZED, needing
from famtui.console.views.view import View


def go(view: View, place: str | None, ui: Ui, selection: Selection) -> None:
    ui.go(view, place)


def snoozed(ui: Ui, selection: Selection) -> None:
    ui.go(HOME, ALL if ui.listing.place == SNOOZED else SNOOZED)


async def jump(ui: Ui, kind: str, record_id: str, whose: str) -> None:
    fam = ui.operator.fam
    item = await asyncio.to_thread(lookup.resolve, fam, kind, record_id, whose)
    if address := address_of(item):
        ui.go(*address, depth=await asyncio.to_thread(rows_above, fam, item))


async def search(ui: Ui, selection: Selection) -> None:
    if hit := await ui.search():
        await jump(ui, hit.kind, hit.id, hit.recipient)


def _fam_row(fam: Fam, counts: dict[Fam, int]) -> Row:
    def cells(fam: Fam, now: float) -> Sequence[Cell]:
        number = counts.get(fam)
        needs = ("…", DIM) if number is None else (needing(number), WARN if number else GOOD)
        return "Switch fam", f"{name}  {where}", needs

    name, where = fam.name, from_home(Path(next(iter(fam.readable_manifest.repo_paths), fam.root)))
    return Row(str(fam.root), fam, cells)


async def palette(ui: Ui, selection: Selection) -> None:
    def cells(action: Action, now: float) -> Sequence[Cell]:
        tone = DIM if action.why_not(selection) else PLAIN
        return (
            (action.label_for(selection) if action.name == "close" else action.label, tone),
            (action.help, DIM),
            (spelled(ui.keymap.key(action.name)), KEY),
        )

    counts: dict[Fam, int] = {}
    others = await asyncio.to_thread(
        lambda: [_fam_row(fam, counts) for fam in registry.known_fams() if fam.root != ui.operator.fam.root]
    )
    rows = [*(Row(a.name, a, cells) for a in ui.offered() if a.name != "palette"), *others]
    table = Table("Commands", (Column(15), Column(), Column(11, right=True)), rows)

    async def count_findings() -> None:
        for fam in (row.item for row in others):
            counts[fam] = await asyncio.to_thread(partial(_findings_in, fam))

    chosen = await ui.pick(table, "Type a command or a fam", "Run", count_findings() if others else None)
    if isinstance(chosen, Fam):
        await ui.open_fam(chosen)
    elif chosen:
        await ui.perform(chosen, selection)


def _findings_in(fam: Fam) -> int:
    return len(findings(Observer(fam).snapshot(survey(fam)), fam.clock()))
