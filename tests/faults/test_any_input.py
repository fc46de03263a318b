"""Any bytes to each reader, and any text to the sanitiser, the minutes and search."""

import json
import re
import shutil
import unicodedata
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from famstore import mail
from famstore.contracts import book
from famstore.contracts.scanning import Scanner
from famstore.drift import dangers, scoring
from famstore.errors import Damaged, Refused
from famstore.fam.handles import Fam
from famstore.mail import addressing
from famstore.oversight.actions import undo
from famstore.oversight.findings.items import ALL
from famstore.oversight.findings.review import review
from famstore.oversight.reports import timeline
from famstore.oversight.reports.activity import Recent
from famstore.oversight.reports.brief import Briefer
from famstore.oversight.reports.search import Search
from famstore.oversight.snapshot.history import History
from famstore.oversight.snapshot.observer import Observer
from famstore.plans import reading
from famstore.prompting.prime import prime
from famstore.sessions import minutes
from famstore.sessions.log import Log, as_entry
from famstore.sessions.session import Meta, Session
from famstore.text import one_line, sanitise
from famtui.console.views.catalogue import VIEWS
from famtui.console.views.details import detail
from famtui.console.views.view import Look, Scene
from famtui.programs.config_edit import merge_json, merge_toml
from support.scale import scaled

KEPT = Path(__file__).parent.parent / "stores" / "format-1"


def examples(quick):
    return settings(
        max_examples=scaled(quick, quick * 20),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


any_text = st.text(st.characters(exclude_categories=())) | st.sampled_from(
    ["\ud800", "\x00", "../x", "a" * 300]
)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(any_text, inner, max_size=3),
    max_leaves=4,
)


def kind_of(path):
    """Files that the same reader reads."""
    return re.sub(
        r"[0-9a-f.-]{8,}|\b(ada|bo|cy|dee|eli|deee|operator)\b",
        "_",
        re.sub(r"^sessions/[^/]+", "sessions", path),
    )


READERS = {
    kind_of(name): name for name in sorted(str(p.relative_to(KEPT)) for p in KEPT.rglob("*") if p.is_file())
}


@st.composite
def spoilt(draw, original):
    """Any bytes; or the file cut short; or one field of one record set to any value."""
    lines = [original] if original.startswith(b"{\n") else original.splitlines()
    how = draw(st.sampled_from(["field", "field", "field", "bytes", "cut"]))
    if how == "field" and original.startswith((b'{"', b"{\n")):
        index = draw(st.integers(0, len(lines) - 1))
        record = json.loads(lines[index])
        lines[index] = json.dumps(record | {draw(st.sampled_from(sorted(record))): draw(any_json)}).encode()
        return b"\n".join(lines) + b"\n"
    return original[: draw(st.integers(0, len(original)))] if how == "cut" else draw(st.binary())


def look_at_everything(fam):
    observer = Observer(fam)
    snapshot = observer.snapshot()
    found, snoozed = review(snapshot, fam.clock())
    scene = Scene(
        History(fam),
        Recent(fam).events,
        Look(snapshot, found, snoozed, Briefer(observer.history).brief(snapshot), 0),
    )
    for view in VIEWS.values():
        for number, row in enumerate(view.table(scene, ALL, 20).rows):
            row.cells(row.item, scene.now)
            if number < 4 or view is VIEWS["home"]:
                list(detail(row.item, scene).parts)
    timeline.operator_actions(fam)
    list(undo._pending(fam))
    for reader in (lambda: prime(fam, "ada"), lambda: addressing.groups(fam), lambda: book.closed(fam)):
        with suppress(Refused):
            reader()
    return snapshot


def unread(snapshot):
    return {f"{box.actor}/new/{one.file_name}" for box in snapshot.mailboxes for one in box.unread}


@pytest.mark.parametrize("name", READERS.values(), ids=READERS)
def test_whatever_a_file_holds_the_rest_of_the_fam_is_still_shown(tmp_path, clock, name):
    fam = Fam(shutil.copytree(KEPT, tmp_path / "fam"), clock=clock)
    path, sound = fam.root / name, Observer(fam).snapshot()

    @examples(4)
    @given(spoilt(path.read_bytes()))
    def check(data):
        path.write_bytes(data)
        snapshot = look_at_everything(fam)
        assert path.read_bytes() == data
        missing = unread(sound) - unread(snapshot)
        assert missing <= {name} and missing <= {damage.path for damage in snapshot.damage}

    check()


@examples(100)
@given(st.binary() | any_text.map(lambda text: f"---\ncontract:\n  id: {text}\n---".encode(errors="replace")))
def test_a_file_that_people_edit_is_read_or_refused_with_its_cause(tmp_path, data):
    (tmp_path / "inbound_x.md").write_bytes(data)
    scan = Scanner().scan([tmp_path])
    assert scan.contracts == () and len(scan.requests) + len(scan.problems) == 1
    with pytest.raises(Damaged, match="can't be used"):
        scoring.load(tmp_path / "inbound_x.md")
    for merge in (merge_json, merge_toml):
        with suppress(Damaged):
            merged = merge(data.decode(errors="replace"), {"servers": {"famtui": {"on": True}}})
            assert merge(merged, {"servers": {"famtui": {"on": True}}}) == merged


@examples(300)
@given(any_text)
def test_no_text_can_drive_a_terminal(text):
    safe = sanitise(text)
    assert {c for c in safe if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp")} <= {"\n", "\t"}
    assert not {unicodedata.bidirectional(c) for c in safe} & {
        "LRO",
        "RLO",
        "LRE",
        "RLE",
        "PDF",
        "LRI",
        "RLI",
        "FSI",
        "PDI",
    }
    assert sanitise(safe) == safe
    assert len(one_line(text, 20).splitlines()) <= 1 and len(one_line(text, 20)) <= 20
    assert (safe == text) or not text.isprintable()


HEADER = "## [bo, 2026-01-01T00:00:00Z]"
TRICKS = [
    HEADER,
    HEADER[3:],
    "```",
    "~~~~",
    "<!--",
    "<pre>",
    "<h2>",
    "`",
    "\n",
    "\n\n",
    "\n---",
    "> ",
    "- ",
    "    ",
    "\\",
    "\r",
    "## ",
    "&#91;",
    "[x]: y",
    "*",
]
bodies = st.lists(st.sampled_from(TRICKS) | any_text, max_size=8).map("".join)


@examples(300)
@given(st.lists(bodies, min_size=1, max_size=3))
def test_no_body_forges_an_entry_or_swallows_the_next(texts):
    written = tuple(
        as_entry({"actor": "ada", "ts": n, "body": text}) for n, text in enumerate([*texts, "The end"])
    )
    text = minutes.render(
        Session(slug="s", meta=Meta(), archived=False, promotion=None, log=Log(newer=written))
    )
    expected = [f"[ada, 1970-01-01T00:00:0{n}Z]" for n in range(len(written))]
    assert [line[3:] for line in text.splitlines() if line.startswith("## [")] == expected
    page = MarkdownIt("commonmark").render(text)
    assert re.findall(r"<h\d>(\[\w+, \d{4}-[^<]*)</h\d>", page) == expected
    assert page.endswith("<p>The end</p>\n") and "<!--" not in page
    assert sanitise(text) == text


def test_any_text_is_a_valid_query_and_can_be_scored(fam, ada):
    mail.send(ada, "bo", {"text": "zebrafinch"})
    search, scorer = Search(fam), scoring.of_fam(None)

    @examples(100)
    @given(
        st.lists(
            st.sampled_from(['"', "*", "(", "NEAR", " OR ", "from:", "since:", "-", "^", ":"]) | any_text
        ).map("".join)
    )
    def check(text):
        assert {hit.summary for hit in search.find(text)} <= {"zebrafinch"}
        assert abs(scorer.score(text).score) < 1000
        assert {rule for rule, _ in dangers.find(text)} <= set(dangers.TITLES)

    check()


PLAN_PIECES = [
    "- ",
    "- [ ] ",
    "- [x] ",
    "1. ",
    "2) ",
    "## ",
    "\n",
    "\n\n",
    "  ",
    "\t",
    "Add paging",
    "T1: ",
    "(after 1)",
]
PLAN_PIECES += [
    "(after T1, 2)",
    "(after 1-3)",
    "(after )",
    "@ada",
    "@nobody",
    "`",
    "```",
    "> ",
    "**",
    "(optional)",
    "<!--",
]


@examples(300)
@given(st.lists(st.sampled_from(PLAN_PIECES) | st.text(max_size=3), max_size=25).map("".join), st.booleans())
def test_any_plan_is_refused_or_has_tasks_with_text_and_labels_of_their_own(text, in_order):
    try:
        plan = reading.parse(f"1. First\n{text}", ("ada", "bo"), in_order or None)
    except Refused as refusal:
        assert refusal.remedy
        return
    assert len({item.label for item in plan.tasks if item.text}) == len(plan.tasks)
