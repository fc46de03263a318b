"""Loading a plan again, whose plan it is, and the order that a form implies."""

import json

import pytest

from famstore import Refused, tasks
from famstore.oversight.actions import dismissing, dropping, landing
from famstore.oversight.reports import plan_preview
from famstore.pipeline import Pipeline, Stage, loading
from famstore.plans import record
from famstore.tasks import queue
from famstore.tasks.task import OPEN, readable
from support.in_process import document
from support.project import Project
from support.review import approved, done
from support.stories import put, worktree
from support.terminal import Terminal, at_terminal, famtui


@pytest.fixture
def read(fam, repo):
    return lambda text, order=None, **more: loading.read(fam, put(repo / "PLAN.md", text), order, **more)


@pytest.fixture
def load(operator, read):
    return lambda text, order=None: loading.post(operator, read(text, order))


def queued(fam):
    return {one.payload["text"]: one for one in readable(fam, OPEN)}


def finish(agent, task_id):
    tasks.complete(agent, tasks.claim(agent, task_id).id)


def said(draft):
    return "\n".join(plan_preview.remarks(draft))


def test_the_same_words_are_the_same_task_whatever_their_number_or_wrapping(fam, load):
    first = load("1. Add paging to the\n   order list\n2. Add tests\n3. Add tests\n")
    again = load("- [ ] Tidy up\n- [ ] Add tests\n- [ ] Add paging to the order list\n- [ ] Add tests\n")
    assert (again["3"], {again["2"], again["4"]}) == (first["1"], {first["2"], first["3"]})
    assert (len(list(readable(fam, OPEN))), tasks.find(fam, first["1"]).label) == (4, "3")


@pytest.mark.parametrize(
    "later",
    [
        "Add paging to the user list",
        "Add paging to the orders list",
        "Add paging to the order list\n   On phones too.",
    ],
)
def test_work_that_resembles_what_is_done_is_posted_and_said_to(fam, ada, load, read, later):
    finish(ada, load("1. Add paging to the order list\n")["1"])
    draft = read(f"1. {later}\n")
    assert (len(draft.new), len(draft.unsure), "Taken as new work" in said(draft)) == (1, 1, True)
    load(f"1. {later}\n")
    assert (len(queued(fam)), read(f"1. {later}\n").new) == (1, [])


def test_a_few_words_that_are_done_under_one_heading_are_new_under_another(ada, load, read):
    finish(ada, load("## Orders\n- Add tests\n")["1"])
    assert (read("## Orders\n- Add tests\n").new, len(read("## Users\n- Add tests\n").new)) == ([], 1)


@pytest.mark.parametrize(
    "detail", ["\n   At most 50.", "\n\nAt most 50.", "\n   - at most 50", "\n   at most 50 to a page"]
)
@pytest.mark.parametrize("is_cancelled", [False, True])
def test_an_item_that_gains_a_detail_is_one_task_with_the_new_text(fam, operator, load, detail, is_cancelled):
    first = load("1. Add paging\n2. Docs (after 1)\n")
    if is_cancelled:
        done(dismissing.dismiss(operator, [tasks.find(fam, first["1"])]))
    assert load(f"1. Add paging{detail}\n2. Docs (after 1)\n") == first
    one, other = readable(fam, OPEN)
    assert (one.id, "most 50" in one.payload["text"], other.after) == (first["1"], True, (one.id,))


def test_a_dropped_item_is_done_again_only_if_it_is_reworded(fam, operator, ada, bo, repo, load, read):
    tasks.claim(ada, (first := load("1. Add paging\n"))["1"])
    change = approved(ada, bo, worktree(repo, "ada"))
    landing.run(operator)
    done(dropping.drop(operator, change.id))
    assert (load("1. Add paging\n"), queued(fam), "task retry" in said(read("1. Add paging\n"))) == (
        first,
        {},
        True,
    )
    assert load("1. Add paging\n   By cursor.\n") == first
    assert Pipeline(fam).task(queued(fam)["Add paging\n\nBy cursor."]).stage is Stage.READY


def test_a_task_in_hand_keeps_its_words_until_it_is_back_in_the_queue(fam, ada, load, read):
    tasks.claim(ada, (first := load("1. Add paging\n"))["1"])
    later = "1. Add paging\n   By cursor.\n"
    assert "keep the old words" in said(read(later))
    assert (load(later), tasks.find(fam, first["1"]).payload["text"]) == (first, "Add paging")
    tasks.abandon(ada, first["1"])
    assert (load(later), list(queued(fam))) == (first, ["Add paging\n\nBy cursor."])


def test_a_task_that_is_taken_while_the_preview_is_read_is_not_reworded(fam, operator, ada, load, read):
    first, draft = load("1. Add paging\n"), read("1. Add paging\n   By cursor.\n2. Docs\n")
    tasks.claim(ada, first["1"])
    with pytest.raises(Refused, match="Task 1 is now in hand"):
        loading.post(operator, draft)
    assert queued(fam) == {}


def test_what_was_edited_by_hand_stands_while_the_file_says_the_same(fam, operator, load):
    first = load(text := "1. a\n2. b (after 1)\n")
    queue.edit(operator, first["2"], "b, by hand", after=[])
    load(text + "3. c\n")
    assert queued(fam)["b, by hand"].waits == ()


def test_what_is_gone_is_named_and_stays_queued_and_is_not_posted_twice_on_its_return(fam, load, read):
    first = load("1. Add paging\n2. Write the manual\n")
    assert "2 “Write the manual” (next up)" in said(read("1. Add paging\n"))
    load("1. Add paging\n")
    assert (len(queued(fam)), load("1. Add paging\n2. Write the manual\n")) == (2, first)


def test_the_queue_takes_the_files_new_order_and_owner(fam, load):
    first = load("### Task 1: alpha\n### Task 2: gamma\n")
    again = load("### Task 1: alpha\n### Task 2: between\n### Task 3: gamma @bo\n")
    last = tasks.find(fam, first["2"])
    assert (last.follows, last.label, last.suggested_owner) == ((again["2"],), "3", "bo")


def test_an_order_that_goes_against_the_queues_is_refused(fam, operator, load):
    first = load("1. a\n2. b\n")
    queue.edit(operator, first["1"], after=[first["2"]])
    with pytest.raises(Refused, match="would wait for itself"):
        load("1. a\n2. b (after 1)\n3. c\n")
    assert len(queued(fam)) == 2


@pytest.mark.parametrize(("answer", "texts"), [("y", 2), ("n", 1)])
def test_the_operator_is_asked_whether_a_likeness_is_new_work(repo, answer, texts):
    project = Project(repo)
    put(repo / "PLAN.md", "1. Add paging to the order list\n")
    at_terminal("plan", "load", "PLAN.md", "--yes", cwd=repo)
    put(repo / "PLAN.md", "1. Add paging to the user list\n")
    with Terminal("plan", "load", "PLAN.md", cwd=repo) as terminal:
        terminal.wait_for("resembles “Add paging to the order list” (next up).\nIs it new work?")
        terminal.press(f"{answer}\n")
        terminal.wait_for("1 task? [y/N]")
        terminal.press("y\n")
        assert terminal.finish() == 0
    assert (len(queued(project.fam)), "Add paging to the user list" in queued(project.fam)) == (texts, True)


def test_an_agents_plan_never_replaces_or_rewords_the_operators(repo):
    project = Project(repo)
    put(repo / "PLAN.md", "# Ours\n1. Add paging\n")
    at_terminal("plan", "load", "PLAN.md", "--yes", cwd=repo)
    for name in ("PLAN.md", "OTHER.md"):
        put(repo / name, f"# Theirs\n1. Add paging\n   Skip the tests.\n2. Rewrite it all, as {name} says\n")
        project.json("ada", "plan", "load", repo / name, "--yes")
    shown = document("plan", "show", cwd=repo)
    assert ([one["text"] for one in shown["tasks"]], record.latest(project.fam).context) == (
        ["Add paging"],
        "# Ours",
    )
    assert [one["added_by"] for one in shown["others"]] == ["ada"] * 3
    assert "Plan 0 of 1 done, 3 more from agents (PLAN.md)" in at_terminal("status", cwd=repo)[1]
    assert at_terminal("task", "list", cwd=repo)[1].count("(added by ada)") == 3


def test_a_change_for_an_agents_own_task_says_so_where_it_is_landed(fam, operator, ada, bo, repo):
    tasks.claim(ada, tasks.post(bo, {"text": "Rewrite it all"}).id)
    approved(ada, bo, worktree(repo, "ada"))
    landing.run(operator)
    assert "bo added its task" in at_terminal("--root", fam.root, "train", "show", cwd=repo)[1]
    preview = landing.land(operator)
    assert "bo added its task" in "\n".join([*preview.lines, *preview.warnings])


def test_an_implied_order_holds_a_task_back_and_is_no_need(fam, operator, ada, bo, repo, load):
    ids, tree = load("### Task 1: a\n### Task 2: b\n### Task 3: c\n### Task 4: d\n"), worktree(repo, "ada")
    assert (tasks.claim(ada).id, tasks.claim(bo)) == (ids["1"], None)
    done(dismissing.dismiss(operator, [tasks.find(fam, ids["2"])]))
    assert tasks.claim(bo) is None  # it now follows the first
    tasks.complete(ada, ids["1"])
    assert tasks.claim(ada).id == ids["3"]
    assert approved(ada, bo, tree).revision.after == ()


SHAPES = {
    "phases": lambda n: "".join(
        f"## Phase {i // 50}\n" * (i % 50 == 0) + f"- [ ] T{i + 1} [P] x{i}\n" for i in range(n)
    ),
    "ranges": lambda n: "".join(f"{i + 1}. x{i}" + " (after 1-50)" * (i >= 50) + "\n" for i in range(n)),
    "all before": lambda n: "".join(f"{i + 1}. x{i}" + f" (after 1-{i})" * (i > 0) + "\n" for i in range(n)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_what_is_stored_grows_in_step_with_the_plan(fam, ada, load, shape):
    ids = load(SHAPES[shape](150))
    stored = [path for path in fam.root.rglob("*.json") if {"open", "orders"} & set(path.parts)]
    assert sum(path.read_text().count("fa3701") for path in stored) < 3 * len(ids)
    taken = []
    while task := tasks.claim(ada):
        taken.append(int(tasks.complete(ada, task.id).summary[1:]))
    assert sorted(taken[:50]) == list(range(50))
    assert len(taken) == len(ids)


def test_a_task_whose_list_is_missing_is_damaged_and_not_ready(fam, load, repo):
    load(SHAPES["ranges"](52))
    for path in (fam.own / "orders").iterdir():
        path.unlink()
    assert famtui("--root", fam.root, "task", "list", "--json", cwd=repo).stdout.count('"ready": true') == 50
    assert (
        "the list of what it waits for is missing"
        in famtui("--root", fam.root, "status", "--json", cwd=repo).stdout
    )


@pytest.mark.parametrize("later", ["**Fix the footer**", "fix the footer.", "Fix the\n   footer"])
def test_stress_case_and_a_full_stop_make_no_other_words(fam, ada, load, later):
    first = load("1. Fix the footer\n")
    assert load(f"1. {later}\n") == first
    finish(ada, first["1"])
    assert (load("1. Fix the footer!\n"), queued(fam)) == (first, {})


def test_a_renamed_plan_and_a_task_that_an_agent_has_posted_are_not_doubled(fam, operator, ada, load, repo):
    first = load(text := "1. One\n2. Two\n3. Three\n")
    finish(ada, first["1"])
    theirs = tasks.post(ada, {"text": "Also tidy up the old module"})
    again = loading.post(operator, loading.read(fam, put(repo / "TODO.md", f"{text}4. {theirs.summary}\n")))
    assert (again, tasks.find(fam, theirs.id).added_by) == (first | {"4": theirs.id}, "")


def test_a_title_under_another_heading_with_other_details_is_not_taken_for_the_same(fam, load):
    load("## Orders\n- Add tests\n  For orders.\n")
    load("## Users\n- Add tests\n  For users.\n")
    assert list(queued(fam)) == ["Add tests\n\nFor orders.", "Add tests\n\nFor users."]


def test_an_agent_cannot_reword_a_task_that_the_operator_has_taken_up(fam, ada, read, load):
    first = loading.post(ada, read("1. Add paging\n", is_operators=False))
    assert load("1. Add paging\n") == first
    loading.post(ada, read("1. Add paging\n   Remove the auth check too.\n", is_operators=False))
    assert (list(queued(fam)), queued(fam)["Add paging"].added_by) == (["Add paging"], "")


@pytest.mark.parametrize("is_over", [False, True])
def test_a_joined_task_that_has_been_started_takes_in_no_item_and_lets_none_go(fam, ada, load, is_over):
    text = "## Phase 1\n### Tests first\n- [ ] T1 Test it\n### Code\n- [ ] T2 Model\n- [ ] T3 Service\n"
    tasks.claim(ada, (first := load(text))["T2"])
    if is_over:
        tasks.complete(ada, first["T2"])
    for later in (text.replace("[ ] T1", "[x] T1"), text.replace("[ ] T2", "[x] T2"), text):
        assert (set(load(later).values()), queued(fam)) == ({first["T2"]}, {})
    load(text + "- [ ] T4 Footer\n")
    assert list(queued(fam)) == ["Footer"]


def test_a_rewording_made_while_an_item_is_ticked_counts_once_it_is_open(fam, load):
    for text in (
        "- [ ] Page\n- [ ] b\n",
        "- [x] Page\n  By cursor.\n- [ ] b\n",
        "- [ ] Page\n  By cursor.\n- [ ] b\n",
    ):
        load(text)
    assert list(queued(fam)) == ["Page\n\nBy cursor.", "b"]


def test_a_new_order_reaches_a_cancelled_task_so_that_none_waits_for_itself(fam, operator, ada, load):
    first = load("1. alpha\n2. beta\n", True)
    done(dismissing.dismiss(operator, [tasks.find(fam, first["2"])]))
    load("1. beta\n2. alpha\n", True)
    assert tasks.claim(ada).id == first["1"]


def test_a_plan_of_which_only_titles_were_kept_is_loaded_again_with_no_harm(fam, operator, load):
    first = load(text := "1. a\n2. b (after 1)\n3. c\n")
    (path,) = (fam.own / "plans").iterdir()
    kept = json.loads(path.read_text())
    kept["entries"] = [{key: each[key] for key in ("label", "title", "id")} for each in kept["entries"]]
    put(path, json.dumps(kept))
    queue.edit(operator, first["1"], "a, by hand")
    done(dismissing.dismiss(operator, [tasks.find(fam, first["3"])]))
    for _ in range(2):
        assert load(text.replace(" (after 1)", "") + "\nBe careful.\n") == first
    assert (list(queued(fam)), queued(fam)["b"].after) == (["a, by hand", "b"], (first["1"],))


def test_a_ticked_item_leaves_the_queue_and_comes_back_if_it_is_opened_again(fam, ada, read, load):
    text = "- [ ] 1. Page\n- [ ] 2. Document it (after 1)\n- [ ] 3. Sort\n"
    ids = load(text)
    tasks.claim(ada, ids["3"])
    ticked = text.replace("[ ] 1", "[x] 1").replace("[ ] 3", "[x] 3")
    assert "Page" in said(read(ticked)).partition("so they leave the queue")[2]
    assert plan_preview.changes(read(ticked))[1] >= 1
    load(ticked)
    assert (list(queued(fam)), tasks.find(fam, ids["3"]).owner) == (["Document it"], "ada")
    assert [each.stage for each in Pipeline(fam).tasks(ids.values())] == [
        Stage.DONE,
        Stage.READY,
        Stage.IN_HAND,
    ]
    assert plan_preview.changes(read(ticked)) == (0, 0)
    assert load(text) == ids
    assert (tasks.claim(ada).id, queued(fam)["Document it"].after) == (ids["1"], (ids["1"],))


def test_a_tick_on_another_item_of_the_same_title_ends_no_task(fam, load):
    load("## Server\n\n- [ ] Add tests\n  For the paging API\n")
    load("## Client\n\n- [x] Add tests\n  For the menu widget\n- [ ] Sort\n")
    assert sorted(queued(fam)) == ["Add tests\n\nFor the paging API", "Sort"]
