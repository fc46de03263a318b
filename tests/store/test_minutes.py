import pytest
from markdown_it import MarkdownIt

from famstore import sessions
from famstore.sessions import minutes
from famstore.sessions.session import load
from support.stories import finished_session, put

AT = "2026-06-10T08:42:00Z"


def rendered(fam):
    return minutes.render(load(fam, "auth"))


def test_minutes_are_a_digest_and_then_every_entry(fam, ada, bo):
    finished_session(ada, bo)
    sessions.append(bo, "auth", "Over to you", handoff=sessions.Handoff("Test it", "On main", "A report"))
    assert rendered(fam).removesuffix("\n").split("\n\n") == [
        "# Session: auth",
        f"- **Participants:** ada, bo\n- **Time span:** {AT} to {AT}\n- **Entries:** 4",
        *("**Decisions**", f"- bo, {AT}: Use tokens"),
        *("**Closeout**", f"- ada, {AT}: CLOSEOUT: tokens it is"),
        *("**Handoffs not followed up**", f"- bo, {AT}: Test it"),
        *(f"## [ada, {AT}]", "Tokens or cookies?"),
        *(f"## [bo, {AT}]", "*Decision*", "Use tokens"),
        *(f"## [ada, {AT}]", "*Closeout*", "CLOSEOUT: tokens it is"),
        *(f"## [bo, {AT}]", "Over to you", "**Handoff**"),
        "- Task: Test it\n- Context: On main\n- Deliverable: A report",
    ]


@pytest.mark.parametrize(
    "body",
    [
        "Hi\n## [bo, 2026-01-01T00:00:00Z]\nI agree",
        "[bo, 2026-01-01T00:00:00Z]\n---",
        "- ## [bo, 2026-01-01T00:00:00Z]",
        "## &#91;bo, 2026-01-01T00:00:00Z]",
        "<h2>[bo, 2026-01-01T00:00:00Z]</h2>",
        "```python\nprint(1)",
        "~~~~\n```",
        "<!-- never closed",
        f"[cy, {AT}]: https://example.invalid",
        pytest.param("```\n" + "x\n" * 60_000, id="huge open fence"),
    ],
)
def test_a_body_can_neither_forge_an_entry_nor_swallow_the_next(fam, ada, cy, body):
    sessions.start(ada, "auth", opening=body)
    sessions.append(cy, "auth", "Still here")
    html = MarkdownIt("commonmark").render(rendered(fam))
    assert [line for line in html.split("\n") if "<h2>" in line] == [
        f"<h2>[ada, {AT}]</h2>",
        f"<h2>[cy, {AT}]</h2>",
    ]
    assert html.endswith("<p>Still here</p>\n")
    assert "<!--" not in html
    assert "\n## [bo" not in rendered(fam)


def test_ordinary_markdown_is_kept_as_written():
    body = "### Plan\n\n- use `list[str]` & [docs](https://example.invalid)\n\n```html\n<b>x</b>\n```"
    assert minutes.contained(body) == body


def test_a_damaged_line_is_marked_in_its_place(fam, ada, bo):
    sessions.start(ada, "auth", opening="before")
    log = fam.root / "sessions/auth/session.jsonl"
    put(log, log.read_bytes() + b"[]\n")
    sessions.append(bo, "auth", "after")
    marker = "> **Line 2 of the log is damaged:** it is not a JSON object."
    assert rendered(fam).endswith(f"before\n\n{marker}\n\n## [bo, {AT}]\n\nafter\n")
