"""Each form gives the tasks that its author meant, in its own order, or is refused."""

import random
import re

import pytest

from famstore import Refused
from famstore.plans import reading
from support.plan_forms import FORMS, HEADINGS, KIRO, TABLE, TITLES, backlog_task
from support.scale import scaled
from support.stories import put

AGENTS = ("ada", "bo")
SAVED = {
    "plain": str.encode,
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "spaces at line ends": lambda text: ("\n\n" + text.replace("\n", "  \n").rstrip()).encode(),
}


def parse(text, order=None):
    return reading.parse(text, AGENTS, order)


def titles(text):
    return [one.title for one in parse(text).tasks]


def waits(plan):
    names = {one.label: one.title for one in plan.tasks}
    return [sorted({names[each] for each in (*one.after, *one.follows)}) for one in plan.tasks]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_its_tasks_in_its_order_however_it_is_saved(form, tmp_path):
    clean = [one.text for one in parse(FORMS[form]).tasks]
    for save in SAVED.values():
        plan = reading.read(put(tmp_path / "any.name", save(FORMS[form])), AGENTS)
        assert [one.title for one in plan.tasks] == TITLES
        assert ([one.text for one in plan.tasks], waits(plan)) == (clean, [[], TITLES[:1], TITLES[1:2]])


@pytest.mark.parametrize("form", FORMS)
def test_only_a_named_dependency_is_a_need_and_any_order_drops_the_rest(form):
    is_named = form in ("table", "Task Master", "beads")
    assert [bool(one.after) for one in parse(FORMS[form]).tasks] == [False, is_named, is_named]
    assert any(waits(parse(FORMS[form], False))) == is_named


def test_what_is_no_task_is_in_the_context_and_its_lists_are_named():
    plan = parse(HEADINGS)
    assert [(one.line, one.text) for one in plan.left_out] == [
        (7, "Constraints: - No new dependency"),
        (30, "Self-review checklist: - [ ] All tests pass"),
    ]
    assert all(
        each in plan.context for each in ("long lists load quickly", "No new dependency", "All tests pass")
    )
    assert all(each in plan.tasks[0].text for each in ("def test_page", "Step 2: Commit"))


@pytest.mark.parametrize("form", [name for name in FORMS if not FORMS[name].startswith("{")])
def test_no_word_of_a_markdown_plan_is_lost(form):
    plan = parse(FORMS[form])
    items = (*plan.tasks, *plan.ticked, *plan.optional)
    kept = " ".join([plan.context, *(f"{one.heading} {one.text}" for one in items)])
    marks = {"Task", "Depends", "Status", "Done", "todo", "open"}
    assert set(re.findall(r"[A-Za-z]{4,}", FORMS[form])) - set(re.findall(r"[A-Za-z]{4,}", kept)) <= marks


def test_a_backlog_folder_or_one_of_its_files(tmp_path):
    for number, title in enumerate(["Measure it", *TITLES], 1):
        put(
            tmp_path / f"backlog/tasks/task-{number}.md",
            backlog_task(number, title, "Done" if number == 1 else "To Do"),
        )
    put(tmp_path / "backlog/tasks/readme.md", "# About\n")
    plan = reading.read(tmp_path / "backlog", AGENTS)
    assert ([one.title for one in plan.tasks], waits(plan)) == (TITLES, [[], TITLES[:1], TITLES[1:2]])
    assert (plan.tasks[0].owner, [one.text[:9] for one in plan.left_out]) == ("bo", ["readme.md"])
    alone = reading.read(tmp_path / "backlog/tasks/task-3.md", AGENTS)
    assert ([one.title for one in alone.tasks], "task-2" in alone.left_out[0].text) == (["Add a limit"], True)
    assert "It works" in alone.tasks[0].text


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (
            "# Add paging\n\nLists are slow.\n\n## Acceptance criteria\n\n- [ ] 50 a page\n- [ ] A link\n",
            ["Add paging"],
        ),
        ("Then:\n4. a\n5. b\n", ["a", "b"]),
        ("1. a\n2. [ ] b\n3. c\n", ["a", "b", "c"]),
        ("## Back\n1. a\n2. b (after 1)\n## Front\n1. c\n2. d (after 1)\n", ["a", "b", "c", "d"]),
        ("1. a\n\n```md\n```sh\nls\n```\n```\n\n2. b\n", ["a", "b"]),
        ("1. a\n\n````\n```\n- x\n```\n````\n2. b\n", ["a", "b"]),
        ("1. a\n2. b\n```\nnever closed\n", ["a", "b"]),
        (
            "- Add @Security to the routes\n- Use @types/node\n",
            ["Add @Security to the routes", "Use @types/node"],
        ),
        ("- a\n<!--\n- hidden\n-->\n- b\n", ["a", "b"]),
        ("- a\n\nOut of scope:\n- b\n", ["a"]),
        ("- [ ] a\n\n**Non-goals**\n\n- [ ] b\n", ["a"]),
        (
            "# P\n## Success criteria\n- x\n### Task 1: a\n### Task 2: b\n## Future\n### Task 3: c\n",
            ["a", "b"],
        ),
        (
            "# P\n## Tasks\n### 1. a\n### 2. b\n### 3. Final validation\n- [ ] x\n",
            ["a", "b", "Final validation"],
        ),
        ("# P\n## Plan\n1. a\n2. b\n## Next steps\n1. Get it approved\n", ["a", "b"]),
        ("- a\nOut of scope:\n- b\nTasks:\n- c\n", ["c"]),
        ("- a\n- b\nPlease don't:\n- c\n## Do NOT do\n- d\n## Already done ✅\n- e\n", ["a", "b"]),
        ("- [ ] a\n<details><summary>Out of scope</summary>\n\n- [ ] b\n</details>\n", ["a"]),
        ("## Option A (rejected)\n- a\n## Option B\n- b\n## Phase 1 (done)\n- c\n", ["b"]),
        ("* TODO a\n* DONE b\n", ["a"]),
        ("- [ ] a\n- [-] b\n", ["a"]),
        ("- **Goal:** speed\n- **Note:** be careful\n\n1. a\n", ["a"]),
        ("**Task 1: a**\n- x\n\n**Task 2: b**\n- y\n", ["a", "b"]),
        ("**1. a**\n- x\n**2. b**\n- y\n", ["a", "b"]),
        ("## Tarea 1: a\n- x\n## Tarea 2: b\n## Final task: c\n", ["a", "b", "c"]),
        ("### 1️⃣ a\n- x\n### 🚀 Step 2: b\n- y\n", ["a", "b"]),
        ("## Add x\nUse these:\n- y\n## Fix z\nIt loops.\n", ["Add x", "Fix z"]),
        ("1. a\n2a. b\n2b. c\n3\\. d\n4、e\n", list("abcde")),
        ('```json\n[{"id": 1.0, "title": "a", "issue_type": "task"}]\n```\n', ["a"]),
        ("\x1b[1m## Task 1: a\x1b[0m\n## Task 2: b\n", ["a", "b"]),
        ("- [x] 1.1 a\n- [x] 1.1 b\n- [ ] 1.2 c\n", ["c"]),
        ("```markdown\n# P\n1. a\n```\n", ["a"]),
        ("## Task 1: Show a ✅ there\nStatus: done means paid.\n", ["Show a ✅ there"]),
        (
            "|Task|Status|\n|-|-|\n|a|To be done|\n|b|Not yet done|\n|c|50% complete|\n|d|✅ Done|\n|e|Won't do|\n",
            list("abc"),
        ),
        (
            "---\ntodos:\n  - id: x\n    content: a\n  - id: y\n    content: b\n    status: completed\n---\n- c\n",
            ["a"],
        ),
        ("# P\n## Tasks\n- [ ] a\n- [ ] b\n", ["a", "b"]),
        ("### T001: a ✅ [P]\n### T002: b\n### T003: c\n**Status:** done\n", ["b"]),
    ],
)
def test_the_tasks_that_the_author_meant(text, found):
    assert titles(text) == found


def test_text_and_code_under_an_item_is_its_body_though_it_is_not_indented():
    first, second = parse("1. a\n\nUse this:\n\n```\nx = 1\n```\n\n2. b\n- small\n").tasks
    assert (first.text, second.text) == ("a\n\nUse this:\n\n```\nx = 1\n```", "b\n\n- small")


def test_numbering_that_starts_again_refers_to_its_own_section():
    plan = parse("## Back\n1. a\n2. b (after 1)\n## Front\n1. c\n2. d (after 1, 1.2)\n")
    assert waits(plan) == [[], ["a"], [], ["b", "c"]]


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"1. a\n2. b{order}\n"
            for order in (" (needs 1)", " (requires #1)", " — after step 1", ". Depends on 1.")
        ),
        *(
            f"1. a\n2. b{order}\n"
            for order in (" (once 1 is done)", " (after previous)", " (after all of the above)")
        ),
        *(
            f"1. a\n2. b\n{line}\n"
            for line in ("   Depends on: 1", "   - **Depends on:** Task 1", "\nOrder: 1 → 2")
        ),
        "1. a (before 2)\n2. b\n",
        "1、a\n2、b（依赖 1）\n",
        "## Tasks\n1. a\n2. b\n## Dependencies\n- 2 depends on 1\n",
        "| Ref | What | Blocks | State |\n|-|-|-|-|\n| A | a | B | todo |\n| B | b | - | todo |\n",
        "## Task 1: a\n## Task 2: b\n**Dependencies:**\n- Task 1\n",
        "| Task | Title | Depends on |\n|-|-|-|\n| 1 | a | |\n| 2 | b | 1 |\n\n## Task 1: a\n## Task 2: b\n",
    ],
)
def test_the_usual_ways_to_say_that_one_needs_another(text):
    first, second = parse(text).tasks
    assert (first.after, second.after) == ((), (first.label,))


@pytest.mark.parametrize(
    "text",
    [
        "Do these in order:\n\n1. a\n2. b\n",
        "- Phase 1: a\n- Phase 2: b\n",
        "**Phase 1**\n- [ ] a\n\n**Phase 2**\n- [ ] b\n",
    ],
)
def test_a_list_can_imply_an_order(text):
    assert [one.follows for one in parse(text).tasks] == [(), ("1",)]


def test_words_that_look_like_an_order_and_name_no_item_are_pointed_out():
    plan = parse("1. a (needs 2 approvals)\n2. b (after the schema)\n3. c (needs 7)\n## Task list\n")
    assert (any(waits(plan)), [one.line for one in plan.unread]) == (False, [2, 3])


def test_a_heading_beside_the_tasks_that_gave_none_is_named():
    plan = parse("## Task 1: a\n## Taks 2: b\nx\n### Task 3: c\n## Cleanup\nDelete it.\n## Notes\nNone.\n")
    assert [one.text for one in plan.left_out] == ["The heading Taks 2: b", "The heading Cleanup"]


@pytest.mark.parametrize(
    "text", ["- a (owner: bo)", "- a\n  - **Owner:** @bo", "- Ask @ada first @bo", "- a (after 2, @bo)\n- b"]
)
def test_the_usual_ways_to_name_an_owner(text):
    assert parse(text).tasks[0].owner == "bo"


def test_a_remark_in_an_order_stays_in_the_words():
    plan = parse("- [ ] T001 a\n- [ ] T002 b (after T001 — same file)\n")
    assert (plan.tasks[1].after, "same file" in plan.tasks[1].text) == (("T001",), True)


DOCUMENT = "# Format\n## Purpose\nx\n## Status\ny\n" + "".join(
    f"## Field {c}\nIt has:\n- a\n- b\n" for c in "ABC"
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1. a\n```\ncode\n2. b\n", "line 2: this code fence is never closed"),
        (
            TABLE.replace("## Notes\n\n- Ask", "## More\n\n- [ ] Ask"),
            "line 12: either this list or the table",
        ),
        ("## 1. a\n## 2. b\n## Also\n- [ ] c\n", "line 4: either this checklist or the headings"),
        (DOCUMENT, "can't tell which of its lists"),
        (DOCUMENT + "## Clean-up\nPlan:\n1. a\n2. b\n", "can't tell which of its lists"),
        ("# P\n## Paging\nStatus: done\n\n- [ ] a\n", "line 3: this says that the section is done"),
        ("# P\n## Out of scope\n- a\n", "can't tell which of its lists"),
        ("## Option A\n- a\n## Option B\n- b\n", "line 3: this is one option of several"),
        ("".join(f"{'  ' * n}- x\n" for n in range(30)) + "- b\n", "nested too deep"),
        ('{"id": "p", "title": "a"}\n{"id": "p", "title": "b"}\n', "line 2: the id p is on line 1 too"),
        ('---\nid: a\ntitle: "\\UFFFFFFFF"\nstatus: b\n---\n', "is not YAML"),
        ('{"name": "left-pad"}', "it is JSON, but not"),
        ('{"tasks": [{"id": 1, "title": "a"}], "userStories": []}', "Task Master's or Ralph's"),
        ('{"tasks": [{"id": 1}]}', "has no title"),
        ('{"tasks": [', "JSON"),
        (KIRO.replace('"id": 0,', '"id": 0'), "line 18: these waves can't be read"),
    ],
)
def test_what_is_unclear_is_refused(text, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        parse(text)
    assert refusal.value.remedy


def test_a_file_of_no_form_points_to_drafting(tmp_path):
    for data in (b"We should make it faster.", b"%PDF-1.7\n\xff\xfe\x00"):
        with pytest.raises(Refused, match="famtui plan draft"):
            reading.read(put(tmp_path / "notes", data), AGENTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- a\n" * 2**21, "over 4 MiB"),
        ("- a\n" * 50_001, "over 50,000 lines"),
        ("- a\n" * 10_001, "over 10,000 items"),
    ],
    ids=["bytes", "lines", "items"],
)
def test_a_file_past_the_limits_is_refused(tmp_path, text, cause):
    with pytest.raises(Refused, match=cause):
        reading.read(put(tmp_path / "PLAN.md", text), AGENTS)


TEST_FIRST = """\
## Phase 1: Story
### Tests for User Story 1
> Write these tests FIRST, ensure they FAIL
- [ ] T001 [P] Contract test for paging
- [ ] T002 [P] Write test_limit()
### Implementation for User Story 1
- [ ] T003 Add paging
- [ ] T004 Add a limit (depends on T002)
## Phase 2: Polish
- [ ] T005 More unit tests (depends on T001)
"""


@pytest.mark.parametrize(
    ("text", "joined", "left"),
    [
        (TEST_FIRST, {"T003": ("T001", "T002", "T003", "T004")}, ["T003", "T005"]),
        (
            "1. Write a failing test for paging\n2. Add paging (after 1)\n3. Docs\n",
            {"2": ("1", "2")},
            ["2", "3"],
        ),
        (
            "- [ ] 1. API\n- [ ] 1.1 試験（Red）\n- [ ] 1.2 実装（Green）\n- [ ] 2. Docs\n",
            {"1.2": ("1.1", "1.2")},
            ["1.2", "2"],
        ),
        ("1. Write a failing test for it\n2. Add it\n3. Fix the footer\n", {"2": ("1", "2")}, ["2", "3"]),
        (
            "1. Write a failing test\n2. Import it\n3. Call it\n4. Run tests\n5. Docs\n",
            {"2": tuple("1234")},
            ["2", "5"],
        ),
        ("1. Write a failing test, then fix the bug\n2. Docs\n", {}, ["1", "2"]),
        (
            "1. Make the error banner red\n2. Test that login must fail with a wrong password\n3. Docs\n",
            {},
            ["1", "2", "3"],
        ),
    ],
)
def test_a_task_of_failing_tests_is_joined_to_what_makes_them_pass(text, joined, left):
    plan = parse(text)
    assert (plan.joined, [one.label for one in plan.tasks]) == (joined, left)
    assert all(set(one.after + one.follows) <= set(left) for one in plan.tasks)


def _mutated(dice, text):
    lines = text.split("\n")
    for _ in range(dice.randint(1, 4)):
        at, other = dice.randrange(len(lines)), dice.choice(dice.choice(list(FORMS.values())).split("\n"))
        cut = dice.randint(0, len(lines[at]))
        piece = dice.choice(
            ["```", "|", "(after 1-3)", "[P]", "@bo", "\t", "> ", "#", "[x]", "null", "[]", "\ud83d", "1."]
        )
        lines[at : at + 1] = dice.choice(
            [[""], [lines[at]] * 2, [other], [lines[at][:cut]], [lines[at][:cut] + piece + lines[at][cut:]]]
        )
    return "\n".join(lines)


@pytest.mark.parametrize("form", [*FORMS, "test first", "Backlog.md"])
def test_a_damaged_plan_is_refused_or_is_one_that_can_be_worked_through(form):
    dice, clean = random.Random(form), (FORMS | {"test first": TEST_FIRST}).get(form) or backlog_task(1, "a")
    for _ in range(scaled(120, 5000)):
        try:
            plan = parse(text := _mutated(dice, clean), dice.choice([None, True, False]))
        except Refused:
            continue
        done, left = set(), list(plan.tasks)
        while ready := [one for one in left if done.issuperset(one.after + one.follows)]:
            done, left = done | {one.label for one in ready}, [one for one in left if one not in ready]
        assert (left, len(done), all(one.text for one in plan.tasks)) == ([], len(plan.tasks), True), text
