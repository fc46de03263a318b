"""The console, run headless, and what a person would read on it. Waits are for conditions only."""

import asyncio
from contextlib import asynccontextmanager
from itertools import dropwhile

from textual import events

from famstore.fam.handles import stand_in_operator
from famtui.console.app import Console

WIDE, SMALL = (120, 36), (80, 24)
PATIENCE = 60  # seconds; only a failing test waits this long


@asynccontextmanager
async def console(fam, size=WIDE, **options):
    """A pilot for the console on `fam`, once it has drawn. With None, the console outside any fam."""
    app = Console(fam and stand_in_operator(fam), **options)
    async with app.run_test(size=size) as pilot:
        await settled(pilot)
        yield pilot


async def _reached(schedule):
    done = asyncio.Event()
    if schedule(done.set):
        await done.wait()


async def drawn(pilot):
    """Wait for the screen to be painted, without asking for a new look at the files."""
    await pilot.pause(0)
    await _reached(pilot.app.screen.call_after_refresh)


async def settled(pilot):
    """Wait until the keys so far have had their effect, and the screen shows the files."""
    async with asyncio.timeout(PATIENCE):
        await _reached(pilot.app.call_next)
        await _reached(pilot.app.call_later)
        await pilot.app.settled()
        await drawn(pilot)


def send(pilot, *keys):
    """Queue keys, and wait for nothing."""
    for key in keys:
        pilot.app.post_message(events.Key(key, key if len(key) == 1 else " " if key == "space" else None))


async def press(pilot, *keys):
    """Type the keys in one burst. Spell text as `*"text"`."""
    send(pilot, *keys)
    await settled(pilot)


async def until(pilot, condition):
    """Wait for something that the console must notice by itself."""
    try:
        async with asyncio.timeout(PATIENCE):
            while not condition():
                await pilot.pause(0.02)
    except TimeoutError:
        raise AssertionError(f"Gave up waiting:\n{screen_text(pilot)}") from None


def screen_text(pilot):
    return "\n".join(strip.text.rstrip() for strip in pilot.app.screen._compositor.render_strips())


def lines(pilot, selector="#list"):
    """The lines inside one widget's border that hold anything, each with single spaces."""
    screen = pilot.app.screen
    region = screen.query_one(selector).content_region
    strips = screen._compositor.render_strips()[region.y : region.bottom]
    texts = (" ".join(strip.crop(region.x, region.right).text.split()) for strip in strips)
    return [text for text in texts if text]


def words(pilot, selector):
    """A widget's text however it wraps: `#detail`, `#notice`, `#footer`, or `#box` for a dialog."""
    return " ".join(lines(pilot, selector))


def current_row(pilot, selector="#list"):
    return next(line for line in lines(pilot, selector) if line.startswith(">"))


async def select(pilot, text):
    """Move the cursor, by keys, to the first row on screen that holds `text`."""
    await press(pilot, "g")
    from_the_cursor = dropwhile(lambda line: not line.startswith(">"), lines(pilot))
    rows = [line for line in from_the_cursor if not line.startswith("─")]  # it skips headings
    found = [index for index, line in enumerate(rows) if text in line]
    assert found, f"No row holds {text!r}:\n{screen_text(pilot)}"
    if found[0]:
        await press(pilot, *"j" * found[0])
