import pytest

from famstore import Refused, sessions, tasks
from famstore.contracts import book
from famstore.index.database import path_of
from famstore.notes import note as notes
from famstore.notes import recall as memory
from famstore.oversight.actions import closing
from famstore.prompting.prime import prime
from support.reminding import prompted, run, run_json
from support.stories import claimed_task, finished_session

STAGING = "The staging database resets at 03:00"


def tier(fam, note):
    return notes.find(fam, note.id).as_json()["tier"]


def texts(hits):
    return [hit.text for hit in hits]


def delete_index(fam):
    for path in path_of(fam, "recall").parent.iterdir():
        path.unlink()


def test_a_note_climbs_at_one_five_and_twenty_recalls(fam, ada):
    note, reached = memory.learn(ada, STAGING), {}
    for recalls in range(21):
        reached.setdefault(tier(fam, note), recalls)
        memory.recall(fam, "staging", by=ada)
    assert reached == {"working": 0, "episodic": 1, "semantic": 5, "procedural": 20}


def test_a_completed_task_raises_the_note_it_cites_and_an_abandoned_one_lowers_it(fam, today, ada):
    note = memory.learn(ada, STAGING)
    memory.recall(fam, "staging", by=ada)
    for ending, expected in (("complete", "semantic"), ("abandon", "episodic")):
        run_json(ada, "task", ending, claimed_task(ada, ttl=3600).id, "--cites", note.id[:8])
        assert tier(fam, note) == expected


def test_citing_an_unknown_note_leaves_the_task_held(fam, ada):
    task = claimed_task(ada)
    with pytest.raises(Refused, match="There is no note deadbeef"):
        memory.finish_citing(ada, "deadbeef", lambda: tasks.complete(ada, task.id))
    assert [lease.id for lease in tasks.leases(fam)] == [task.id]


def test_a_tier_breaks_a_tie_but_does_not_beat_a_better_match(fam, ada, clock):
    used = memory.learn(ada, "Staging needs tokens")
    clock.advance(1)
    memory.learn(ada, "Staging needs cookies")
    assert texts(memory.recall(fam, "staging")) == ["Staging needs cookies", "Staging needs tokens"]
    memory.recall(fam, used.id, by=ada)
    assert texts(memory.recall(fam, "staging")) == ["Staging needs tokens", "Staging needs cookies"]
    assert texts(memory.recall(fam, "staging cookies"))[0] == "Staging needs cookies"


def test_prime_shows_every_locked_note_until_it_is_retired(fam, ada, bo):
    locked = [notes.add(ada, f"Rule {number}", locked=True) for number in range(8)]
    notes.add(ada, "Rule of thumb")
    with pytest.raises(Refused, match="Only ada or the operator"):
        notes.retire(bo, locked[0].id)
    notes.retire(ada, locked[0].id)
    assert [line for line in prime(fam, "bo").text.splitlines() if "Rule" in line] == [
        f"> {note.id[:8]} · ada · {note.text}" for note in locked[1:]
    ]
    assert "Rule 0" not in texts(memory.recall(fam, "rule", limit=20))


def test_a_promoted_decision_becomes_one_note(fam, ada, bo, operator):
    finished_session(ada, bo)
    assert [(hit.kind, hit.text) for hit in memory.recall(fam, "tokens")] == [("decision", "Use tokens")]
    for _ in range(2):
        closing.promote(operator, ["auth"]).proceed()
    assert [(hit.kind, hit.text) for hit in memory.recall(fam, "tokens")] == [("note", "Use tokens")]


def test_an_exact_id_comes_before_what_only_mentions_it(fam, ada):
    contract = book.open_contract(ada, "bo", "A benchmark", "4h")
    memory.learn(ada, f"See {contract.label}")
    assert texts(memory.recall(fam, contract.label)) == ["A benchmark", f"See {contract.label}"]


def test_each_hit_shows_its_age_even_after_the_index_is_deleted(fam, today, ada):
    today.advance(-3.5 * 86400)
    note = memory.learn(ada, STAGING)
    delete_index(fam)
    printed = run(ada, "recall", "database", "reset").stdout
    assert " ".join(printed.split()) == f"note {note.id[:8]} working 3d ago {STAGING}"
    assert tier(fam, note) == "episodic"


@pytest.mark.parametrize("query", ["数据库", "库", "数据库什么时候重置?"])
def test_chinese_is_found_inside_a_sentence(fam, ada, query):
    memory.learn(ada, "测试数据库每天三点重置")
    memory.learn(ada, "发布之前先更新文档")
    assert texts(memory.recall(fam, query)) == ["测试数据库每天三点重置"]


@pytest.mark.parametrize("query", ["", '"', "NEAR(a b) OR *", "kubernetes"])
def test_a_query_that_matches_nothing_finds_nothing(fam, ada, query):
    memory.learn(ada, STAGING)
    assert memory.recall(fam, query) == []


def test_the_hook_adds_a_good_match_or_nothing_and_is_not_a_use(fam, today, ada):
    today.advance(-2.5 * 3600)
    note = memory.learn(ada, STAGING)
    assert prompted(ada, "Why is the staging database empty?") == [
        "## Notes that may apply",
        f"> note {note.id[:8]} · 2h old · {STAGING}",
    ]
    assert prompted(ada, "Add an index to the orders database") == []
    assert notes.find(fam, note.id).recalls == 0


def test_the_hook_never_builds_the_index(fam, ada):
    memory.learn(ada, STAGING)
    delete_index(fam)
    assert prompted(ada, "Why is the staging database empty?") == []
    assert not path_of(fam, "recall").exists()


def test_posting_a_task_reports_similar_open_and_finished_tasks_and_decisions(fam, ada):
    tasks.complete(ada, claimed_task(ada, text="Rate limit the orders endpoint").id)
    tasks.post(ada, {"text": "Add rate limits to orders"})
    tasks.post(ada, {"text": "Add an index to invoices"})
    sessions.start(ada, "limits")
    sessions.append(ada, "limits", "Orders get a rate limit per key", kind="decision")
    similar = run_json(ada, "task", "post", "Add a rate limit to /orders")["similar"]
    assert {hit["text"]: hit["state"] for hit in similar} == {
        "Add rate limits to orders": "open",
        "Rate limit the orders endpoint": "done",
        "Orders get a rate limit per key": "limits",
    }
    assert memory.similar_work(fam, tasks.post(ada, {"text": "Translate the manual"})) == []


@pytest.mark.parametrize(
    ("noted", "asked"), [("retries", "retry"), ("running", "runs"), ("policy", "policies")]
)
def test_a_word_is_found_in_its_other_forms(fam, ada, noted, asked):
    note = memory.learn(ada, f"Uploads and {noted}")
    assert [hit.id for hit in memory.recall(fam, asked)] == [note.id]
    assert [hit.id for hit in memory.well_matched(fam, f"{asked} of an upload")] == [note.id]


@pytest.mark.parametrize(
    ("noted", "asked"),
    [("deployment", "deploy"), ("Payments", "pay"), ("configuration", "configura"), ("hoping", "hope")],
)
def test_a_word_is_found_by_its_start(fam, ada, noted, asked):
    note = memory.learn(ada, f"About {noted}")
    assert [hit.id for hit in memory.recall(fam, asked)] == [note.id]


def test_a_task_gets_its_notes_though_the_index_is_gone_and_a_locked_one_comes_first(fam, ada):
    plain = memory.learn(ada, "The migration in production takes an hour")
    locked = memory.learn(ada, "Never run a migration against production", locked=True)
    path_of(fam, "recall").unlink()
    task = tasks.post(ada, {"text": "Start the migration in production"})
    assert [hit.id for hit in memory.notes_on(fam, task)] == [locked.id, plain.id]
