"""Plans as people and their tools write them."""

import pytest

from famstore import Refused
from famstore.pipeline import loading
from famstore.plans import reading
from support.fams import contents
from support.project import Project
from support.stories import put
from support.terminal import at_terminal

AGENTS = ("ada", "bo")
PLAIN = "# Night\n\n1. Add paging @ada\n2. Add a limit (after 1)\n   - At most 50\n3. Document both (after 1, 2)\n"
READ = [
    ("1", "Add paging", "ada", []),
    ("2", "Add a limit\n\n- At most 50", "", ["1"]),
    ("3", "Document both", "", ["1", "2"]),
]
SPEC_KIT = """\
# Tasks: Orders
## Format: `[ID] [P?] Description`
- **[P]**: Can run in parallel
## Phase 1: Setup
- [x] T001 Create the project
- [ ] T002 [P] Set up `@types/node` and mail ops@example.invalid
- [ ] T003 [P] Set up linting
## Phase 2: Orders
- [ ] T004 [P] [US1] Add the model
- [ ] T005 [US1] Add the service (depends on T001, T003-T004)
```
- [ ] T099 Only an example
```
"""
KIRO = """\
- [ ] 1. Set up
  - _Requirements: 1.1_
- [ ] 2. Models @bo (after 1)
- [ ] 2.1 Write them
- [ ]* 2.2 Test them
- [ ] 3. Storage
  - [-] 3.1 Connect (after 2)
  - [ ] 3.2 Query
- [ ] 4. Wire it up (after 3, 2.2)
  - [ ]* 4.1 Test that
"""


def read(text):
    return [(i.label, i.text, i.owner, list(i.after)) for i in reading.parse(text, AGENTS).tasks]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "  \n\n"),
        PLAIN.replace("2. ", "1. ").replace("3. ", "1. "),
        PLAIN.replace(". ", ") "),
        PLAIN.replace(". ", ". [ ] "),
        PLAIN.replace("   - ", "\t- ")
        .replace("@ada", "(@Ada)")
        .replace("(after 1, 2)", "(Depends on: #1 and #2)"),
        "---\ntags:\n- night\n---\n" + PLAIN,
        "* [ ] @ada: Add paging\n* [ ] Add a limit (after 1)\n  - At most 50\n* [ ] Document both (after 1-2)",
        "-[ ] Add paging @ada\n-[ ] Add a limit (after task 1)\n  - At most 50\n-[ ] Document both (after 1 & 2)",
        "• Add\u00a0paging @ada\n• Add a limit (after 1)\n  - At most 50\n• Document both\n  (after 1, 2)",
        "- **1.** Add paging @ada\n- **2.** Add a limit *(after 1)*\n  - At most 50\n- **3.** "
        "Document both (after 1,2)",
    ],
)
def test_it_reads_the_same_however_it_is_typed(text):
    assert read(text) == READ


def test_spec_kits_tasks():
    assert [(one.label, one.after, one.follows) for one in reading.parse(SPEC_KIT, AGENTS).tasks] == [
        ("T002", (), ()),
        ("T003", (), ()),
        ("T004", (), ("T002", "T003")),
        ("T005", ("T003", "T004"), ("T004",)),
    ]
    assert read(SPEC_KIT)[0][1:3] == ("Set up `@types/node` and mail ops@example.invalid", "")


def test_kiros_tasks():
    assert [(label, owner, after) for label, _, owner, after in read(KIRO)] == [
        ("1", "", []),
        ("2.1", "bo", ["1"]),
        ("3.1", "", ["2.1"]),
        ("3.2", "", []),
        ("4", "", ["3.1", "3.2", "1"]),
    ]
    assert [item.label for item in reading.parse(KIRO, AGENTS).optional] == ["2.2", "4.1"]


def test_words_that_only_look_like_marks_stay():
    text = "Cache 404 pages (after the migration) with @functools.cache, as in [P](x.md) and `(after 9)`"
    assert read(f"- {text}") == [("1", text, "", [])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1. A (after 3)\n2. B (after 1)\n3. C (after 2)", r"line \d: a cycle: .* waits for"),
        ("\n1. A (after 1)", "line 2: a cycle: 1 waits for 1"),
        ("1. A\n2. B (after 7)", "line 2: it waits for 7, and no item"),
        ("- [ ] T1 A\n- [ ] T001 B", "line 2: the label T001 is on line 1 too"),
        ("1. A\n2. B @adda", r"line 2: @adda is not one of the fam's agents. Did you mean ada\?"),
        ("1. A\n2.\n", "line 2: this item is empty"),
        ("# Nothing\n\nyet", "no list of tasks"),
        (b"\xff\xff\x00", "PLAN.md: "),
    ],
)
def test_a_bad_plan_is_refused_with_its_line(fam, tmp_path, text, cause):
    before = contents(fam.root)
    with pytest.raises(Refused, match=cause):
        loading.read(fam, put(tmp_path / "PLAN.md", text))
    assert contents(fam.root) == before


def test_the_command_previews_the_order_and_asks(repo):
    project = Project(repo)
    put(repo / "PLAN.md", PLAIN)
    dry = project.json("ada", "plan", "load", repo / "PLAN.md", "--dry-run")["tasks"]
    assert [(one["label"], one["after"], "id" in one) for one in dry] == [(r[0], r[3], False) for r in READ]
    refused = project.run("ada", "plan", "load", repo / "PLAN.md", input="n\n")
    assert ("Step 3  3  Document both" in refused.stderr, project.ids("tasks/open")) == (True, [])
    assert "Posted 3 tasks" in at_terminal("plan", "load", "PLAN.md", "--yes", cwd=repo)[1]
    assert [one["state"] for one in project.json("ada", "plan", "show")["tasks"]] == [
        "ready",
        "waiting",
        "waiting",
    ]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (
            "1. a\n2. 3.12 support\n3. c\n",
            [("1", "a", "", []), ("2", "3.12 support", "", []), ("3", "c", "", [])],
        ),
        ("- [ ] a\n- [ ] 1.5 seconds at most\n", [("1", "a", "", []), ("2", "1.5 seconds at most", "", [])]),
        (
            "1. Paging @ada\n   - [ ] test\n2. Limit (after 1)\n   - [ ] test\n",
            [("1.1", "test", "ada", []), ("2.1", "test", "", ["1.1"])],
        ),
        (
            "1. a\n2. b\n3. c\n4. d (depends on 1 through 3)\n",
            [("1", "a", "", []), ("2", "b", "", []), ("3", "c", "", []), ("4", "d", "", ["1", "2", "3"])],
        ),
        ("- [ ] a\n- [ ]* b (after 1)\n- [ ] c (after 2)\n", [("1", "a", "", []), ("3", "c", "", ["1"])]),
        ("- [ ] a\n\n  No logs.\n  - [ ] b\n    - [ ] c\n", [("1.1.1", "c\n\nNo logs.", "", [])]),
        (
            "1. a\n   ```\n   [x] done\n   — said\n   ```\n",
            [("1", "a\n\n```\n[x] done\n— said\n```", "", [])],
        ),
    ],
)
def test_no_item_and_no_word_of_one_is_lost(text, found):
    assert read(text) == found


def test_an_item_with_only_ticked_ones_under_it_is_listed_as_done():
    plan = reading.parse("- [ ] Paging\n  - [x] Agree a size\n- [ ] Docs\n", AGENTS)
    assert [item.title for item in plan.ticked] == ["Paging", "Agree a size"]


@pytest.mark.parametrize("order", ["(after 1 or perhaps 3)", "(depends on 1, beside 3)"])
def test_an_order_that_cannot_be_read_is_refused_with_its_line(order):
    with pytest.raises(Refused, match=r"line 2: .* can't be read as an order"):
        read(f"1. a\n2. b {order}\n3. c\n")


def test_a_numbered_item_is_not_lost_beside_one_that_has_checkboxes():
    found = read("1. Paging\n   - [ ] test\n2. Docs (blocked by 1)\n3. Release [after 2]\n")
    assert found == [("1.1", "test", "", []), ("2", "Docs", "", ["1.1"]), ("3", "Release", "", ["2"])]


def test_an_order_on_a_heading_is_refused():
    with pytest.raises(Refused, match="line 3: this heading is no task"):
        read("## Paging\n- a\n## Docs (after 1)\n- b\n")
