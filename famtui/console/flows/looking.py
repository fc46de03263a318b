"""Keys that show something and change nothing."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from famstore.fam.journal import Event
from famstore.oversight import records, timeline
from famstore.oversight.finding import id_of
from famstore.text import count, listed, local
from famtui.console import theme
from famtui.console.content import (
    DIM,
    GAP,
    GOOD,
    KEY,
    PLAIN,
    STRONG,
    Block,
    Part,
    Selection,
    fact,
    heading,
    line,
    text_parts,
)
from famtui.console.dialogs.dialog import Reader
from famtui.console.keys import SCROLLING
from famtui.console.views import brief
from famtui.console.widgets.bar import spelled

if TYPE_CHECKING:
    from famtui.console.desk import Desk


async def raw(desk: "Desk", selection: Selection) -> None:
    fam, shown = desk.operator.fam, selection.targets[:50]
    parts: list[Part] = []
    for path, text in await asyncio.to_thread(lambda: [records.raw(fam, target) for target in shown]):
        parts += [(line((path, DIM)), GAP), *text_parts(text), (GAP,)]
    await desk.console.ask(Reader("As stored", parts[:-1], closing_key=desk.keymap.key("raw")))


def copy(desk: "Desk", selection: Selection) -> None:
    ids = [id_of(target) for target in selection.targets]
    desk.app.copy_to_clipboard("\n".join(ids).encode(errors="backslashreplace").decode())
    desk.say(("Copied ", GOOD), (listed(ids, 3), PLAIN))  # in full, since some terminals ignore the request


def _logged(event: Event) -> Part:
    words = "could not undo" if event.detail.get("passed") else timeline.past_tense(event.action)
    whose = f"  {event.whose}" if event.whose else ""
    return (
        fact(local(event.ts, "%b %d %H:%M:%S"), (words, STRONG), f" {event.summary}", (whose, DIM), width=17),
    )


async def action_log(desk: "Desk", selection: Selection) -> None:
    events = await asyncio.to_thread(timeline.operator_actions, desk.operator.fam)
    parts = [_logged(event) for event in events] or [
        (line(("Nothing yet. What you do is listed here.", DIM)),)
    ]
    title = f"Your actions · {count(len(events), 'entry', 'entries')}"
    await desk.console.ask(Reader(title, parts, closing_key=desk.keymap.key("log")))


def _key_line(keys: Sequence[str], words: str) -> Part:
    return (Block((words,), (" ".join(map(spelled, keys)).ljust(12), KEY)),)


async def show_help(desk: "Desk", selection: Selection) -> None:
    from famtui.console.actions import GROUPS, available

    parts: list[Part] = []
    for group in GROUPS:
        bound = [a for a in available(desk) if a.group == group and desk.keymap.keys(a.name)]
        parts += [heading(group)[0 if parts else 1 :]] if bound else []
        parts += [_key_line(desk.keymap.keys(action.name), action.help) for action in bound]
    parts += [_key_line(keys, words) for keys, words in SCROLLING]
    await desk.console.ask(Reader("Keys", parts, closing_key=desk.keymap.key("help")))


async def whole_brief(desk: "Desk", selection: Selection) -> None:
    if desk.frame and (shown := desk.frame.scene.brief):
        now = desk.frame.scene.now
        await desk.console.ask(
            Reader(
                brief.since(shown, now).capitalize(),
                brief.parts(shown, now),
                closing_key=desk.keymap.key("brief"),
            )
        )


def switch_theme(desk: "Desk", selection: Selection) -> None:
    if not desk.app.no_color:
        desk.app.theme = theme.LIGHT.name if desk.app.current_theme.dark else theme.DARK.name
