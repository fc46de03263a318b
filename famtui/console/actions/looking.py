"""Keys that show something and change nothing."""

import asyncio
from collections.abc import Sequence

from famstore.fam.journal import Event
from famstore.oversight.findings import lookup
from famstore.oversight.reports import timeline
from famstore.oversight.reports.terms import TERMS
from famstore.text import count, listed, local
from famtui.console.actions import judging
from famtui.console.actions.ui import GROUPS, Ui
from famtui.console.content import GAP, Block, Part, Selection, fact, heading, line, text_parts
from famtui.console.keys import IN_A_REVIEW, SCROLLING, spelled
from famtui.console.tones import DIM, GOOD, KEY, PLAIN, STRONG
from famtui.console.views import brief


async def raw(ui: Ui, selection: Selection) -> None:
    fam, shown = ui.operator.fam, selection.targets[:50]
    parts: list[Part] = []
    for path, text in await asyncio.to_thread(lambda: [lookup.raw(fam, target) for target in shown]):
        parts += [(line((path, DIM)), GAP), *text_parts(text), (GAP,)]
    await ui.read("As stored", parts[:-1], "raw")


def copy(ui: Ui, selection: Selection) -> None:
    ids = selection.ids
    ui.copy("\n".join(ids).encode(errors="backslashreplace").decode())
    ui.say(("Copied ", GOOD), (listed(ids, 3), PLAIN))  # in full, since some terminals ignore the request


def _logged(event: Event) -> Part:
    words = "could not undo" if event.detail.get("passed") else timeline.past_tense(event.action)
    whose = f"  {event.whose}" if event.whose else ""
    when = local(event.ts, "%b %d %H:%M:%S")
    return (fact(when, (words, STRONG), f" {event.summary}", (whose, DIM), width=17),)


async def action_log(ui: Ui, selection: Selection) -> None:
    events = await asyncio.to_thread(timeline.operator_actions, ui.operator.fam)
    parts = [*map(_logged, events)] or text_parts("Nothing yet. What you do is listed here.", DIM)
    await ui.read(f"Your actions · {count(len(events), 'entry', 'entries')}", parts, "log")


def _key_line(keys: Sequence[str], words: str) -> Part:
    return (Block((words,), (" ".join(map(spelled, keys)).ljust(12), KEY)),)


async def show_help(ui: Ui, selection: Selection) -> None:
    parts: list[Part] = []
    for group in GROUPS:
        bound = [a for a in ui.offered() if a.group == group and ui.keymap.keys[a.name]]
        parts += [heading(group)[0 if parts else 1 :]] if bound else []
        parts += [_key_line(ui.keymap.keys[action.name], action.help) for action in bound]
    parts += [_key_line(keys, words) for keys, words in SCROLLING]
    parts += [heading("In a review"), *(_key_line(*each) for each in IN_A_REVIEW.values()), heading("Words")]
    parts += [(Block((meaning,), (word.ljust(12), STRONG)),) for word, meaning in TERMS.items()]
    await ui.read("Keys and words", parts, "help")


async def review_help(ui: Ui) -> None:
    verdicts = (action for action in ui.offered() if action.name in judging.NAMES)
    parts = [_key_line(*each) for each in (*IN_A_REVIEW.values(), *SCROLLING)]
    parts += [_key_line(["tab"], "Go between the files and the diff"), (GAP,)]
    parts += [_key_line(ui.keymap.keys[action.name], judging.NAMES[action.name]) for action in verdicts]
    await ui.read("Keys in a review", parts, "help")


async def whole_brief(ui: Ui, selection: Selection) -> None:
    if ui.scene and ui.scene.brief:
        shown = brief.detail(ui.scene.brief, ui.scene.now)
        await ui.read(shown.title, shown.parts, "brief")
