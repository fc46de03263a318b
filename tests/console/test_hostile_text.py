"""Whatever an agent writes is shown as typed, and none of it steers the terminal."""

import pytest

from famstore import sessions
from famstore.text import UNSAFE
from support.console import console, current_row, press, screen_text, words
from support.stories import claimed_task, stuck_message

TEXTS = [
    ("[/tmp/x] list[str]", "[/tmp/x] list[str]"),
    ("[@click=app.quit]q[/]", "[@click=app.quit]q[/]"),
    ("\x1b[2J\x9b\x00\u202e", r"\x1b[2J\x9b\x00\u202e"),
    ("&#x202e;&#27;", "&#x202e;&#27;"),
    ("⚠\ufe0f 👍\U0001f3fd 👩\u200d💻 क्\u200dष", "⚠ 👍 👩💻 क्\u200dष"),
]


@pytest.mark.parametrize(
    ("typed", "shown"), TEXTS, ids=["brackets", "markup", "controls", "entities", "emoji"]
)
async def test_text_is_literal_in_lists_details_titles_dialogs_and_notices(fam, ada, bo, typed, shown):
    message = stuck_message(ada, bo, typed)
    claimed_task(ada, text=typed)
    sessions.start(ada, "auth", "ada", typed)

    async def shows(keys, selector):
        await press(pilot, *keys)
        assert shown in words(pilot, selector)
        assert not UNSAFE.search(screen_text(pilot))

    async with console(fam) as pilot:
        await shows("3", "#detail")
        assert shown in current_row(pilot)
        assert f"{message.id[:8]} · {shown}" in screen_text(pilot)
        await shows("r", "#notice")
        await shows("L", "#text")
        await shows("L4r", "#text")
        await shows(["escape", "5"], "#detail")
        await press(pilot, "x", "G")  # the minutes escape an entity, so that no renderer decodes it
        assert shown.replace("&#x202e;", "&amp;#x202e;") in words(pilot, "#text")


async def test_a_markdown_link_shows_its_address_and_is_not_a_terminal_link(fam, ada):
    sessions.start(ada, "auth", "ada", "[the docs](https://example.invalid/x) <b>kept</b>")
    async with console(fam) as pilot:
        await press(pilot, "5")
        assert "the docs (https://example.invalid/x) <b>kept</b>" in words(pilot, "#detail")
        strips = pilot.app.screen._compositor.render_strips()
        assert [s.style.link for strip in strips for s in strip if s.style and s.style.link] == []
