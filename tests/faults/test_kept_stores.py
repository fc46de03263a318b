"""A store of each released format, with every kind of record, must open whole in every later release.

Never regenerate one. A new format adds a folder to tests/stores/, and its own expectations.
"""

import shutil
from pathlib import Path

import pytest

from famstore import mail, tasks
from famstore.checkouts import set_aside, train
from famstore.checks import claims
from famstore.contracts import book
from famstore.drift import alerts, scoring
from famstore.fam import identity, journal
from famstore.fam.handles import Fam, stand_in_agent
from famstore.loops import conversations, night, status
from famstore.mail import addressing, answers, message
from famstore.notes import note
from famstore.oversight import notifiers
from famstore.oversight.actions import undo
from famstore.oversight.findings.review import review
from famstore.oversight.reports import brief
from famstore.oversight.snapshot.observer import Observer
from famstore.permissions import requests
from famstore.plans import offers
from famstore.plans import record as plans
from famstore.prompting import context
from famstore.proposals import logs
from famstore.runs import payers
from famstore.runs.record import Book
from famstore.sessions import session
from famstore.tasks import task, unproposed
from famstore.team import intent
from support.fams import contents

KEPT = Path(__file__).parent.parent / "stores" / "format-1"


@pytest.fixture
def kept(tmp_path, clock):
    return Fam(shutil.copytree(KEPT, tmp_path / "kept"), clock=clock)


def test_format_1_opens_with_no_damage_and_is_not_changed_by_looking(kept):
    snapshot = Observer(kept).snapshot()
    awake, snoozed = review(snapshot, kept.clock())
    assert (snapshot.damage, snapshot.read_only, snapshot.settings.problems) == ((), "", ())
    assert [finding.kind for finding in snoozed] == ["dangerous_command"]
    assert not {"failed_check", "parked"} & {finding.kind for finding in awake}  # both were dismissed
    assert [(held.holder, held.deliveries) for held in snapshot.reservations] == [("cli", 1)]
    assert contents(kept.root) == contents(KEPT)


def test_format_1_mail_tasks_and_sessions(kept):
    found = [
        one
        for box in kept.mailboxes()
        for state in message.STATES
        for one in message.readable(kept, box, state)
    ]
    assert [(one.mailbox, one.state, one.summary) for one in found] == [
        ("ada", "new", "bo started session release: What must be in 2.4?"),
        ("ada", "processing", "Reserved 你好"),
        ("bo", "new", "Unread"),
        ("bo", "cur", "Acked"),
        ("bo", "cur", "Forwarded"),
        ("bo", "expired", "Expired"),
        ("bo", "parked", "Parked"),
        ("cy", "new", "Unread"),
        ("cy", "cur", "Forwarded"),
        ("operator", "new", "Unread"),
    ]
    assert (found[1].in_reply_to, found[3].outcome, found[8].forwarded_from) == (
        found[3].id,
        {"status": "ok"},
        found[4].id,
    )
    assert (found[2].recipients, found[2].cc, addressing.groups(kept)) == (
        ("bo", "cy"),
        ("operator",),
        {"devs": ["bo", "cy"]},
    )
    queue = [one for place in task.places(kept) for one in task.readable(kept, *place)]
    assert [(t.summary, t.status, t.abandoned_by or t.swept_from, t.is_cancelled) for t in queue] == [
        ("Abandoned", "open", "bo", False),
        ("Claimed", "claimed", "bo", False),
        ("Done", "done", "", False),
        ("Cancelled", "done", "", True),
    ]
    auth = session.load(kept, "auth")
    assert [entry.kind for entry in auth.entries] == ["note", "decision", "closeout"]
    assert (auth.archived, auth.is_promoted, auth.entries[1].handoff.task) == (True, True, "Measure retries")


def test_format_1_evidence_and_memory(kept):
    merged, withdrawn, waiting = logs.every(kept)
    assert (merged.state, withdrawn.state, waiting.state, waiting.needed) == (
        "merged",
        "withdrawn",
        "open",
        2,
    )
    assert [event.event for event in merged.history] == [
        "submitted",
        "critiqued",
        "revised",
        "evaluated",
        "approved",
        "merged",
    ]
    assert [claim.state for claim in claims.every(kept)] == ["held", "failed", "unchecked"]
    contracts = (*book.live(kept).contracts, *book.closed(kept))
    assert [(c.deliverable, c.status) for c in contracts] == [
        ("Upgrade notes", "outstanding"),
        ("A poem", "cancelled"),
        ("A benchmark", "consumed"),
    ]
    assert [(a.count, a.agent_outcome) for a in alerts.every(kept) if a.rule == "hard_reset"] == [
        (2, "acted")
    ]
    assert [(n.text, n.locked, n.level) for n in note.every(kept)] == [
        ("Use refresh tokens", False, 0),
        ("Staging resets at 03:00", False, 2),
        ("Never migrate production", True, 0),
    ]
    assert scoring.of_fam(kept).bad == ["Skip it", "Fake it", "Hide it"]


def test_format_1_agents_and_the_operators_marks(kept):
    assert [version.text for version in context.history(kept, "ada")] == ["Two", "One"]
    assert (intent.of(kept, "ada").text, len(identity.conversations_of(kept, "ada"))) == ("Writing notes", 1)
    assert (status.view(kept, "cy", alive=False).paused, conversations.of(kept, "cy")) == (
        True,
        "0b5c1d2e",
    )
    assert [text for _, text in status.outputs(kept, "cy")] == ["Handled\n"]
    assert 0 < kept.clock() - brief.mark(kept) < 7200
    [log] = (kept.own / "journal").iterdir()
    assert len(list(journal.newest_first(kept, 0))) == len(log.read_bytes().splitlines())
    assert [event.action for event, _ in undo._pending(kept)][:3] == ["snooze", "mark", "dismiss"]


def test_work_goes_on_in_a_format_1_store(kept):
    bo = stand_in_agent(kept, "bo")
    assert mail.ack(bo, mail.receive(bo).id).summary == "Unread"
    assert tasks.complete(bo, tasks.claim(bo).id).summary == "Abandoned"


@pytest.mark.parametrize("earlier", ["kept", "kept_2"])
def test_the_first_write_raises_its_version_and_rewrites_no_record(request, earlier):
    kept = request.getfixturevalue(earlier)
    before = contents(kept.root)
    tasks.post(stand_in_agent(kept, "bo"), {"text": "New"})
    after = contents(kept.root)
    changed = {name for name, data in before.items() if not (after[name] or b"").startswith(data or b"")}
    assert (changed, (kept.own / "version").read_text().strip()) == ({".famtui/version"}, "3")


@pytest.fixture
def kept_2(tmp_path, clock):
    return Fam(shutil.copytree(KEPT.with_name("format-2"), tmp_path / "kept"), clock=clock)


def test_format_2_opens_with_only_its_one_cut_message_damaged(kept_2):
    before, snapshot = contents(kept_2.root), Observer(kept_2).snapshot()
    assert ([each.path[:8] for each in snapshot.damage], snapshot.read_only) == (["dee/new/"], "")
    assert contents(kept_2.root) == before


def test_format_2_plan_and_train(kept_2):
    queue = {one.label: one for place in task.places(kept_2) for one in task.readable(kept_2, *place)}
    plan, aboard = plans.latest(kept_2), train.read(kept_2)
    assert (plan.title, [each.id for each in plan.entries]) == (
        "Release 2.4",
        [queue[n].id for n in "12345678"],
    )
    assert (queue["8"].after, queue["8"].status) == ((queue["7"].id,), "open")
    assert ([car.author for car in aboard.cars], aboard.commands) == (
        ["ada", "bo", "cy", "cy", "dee", "ada"],
        ("sh tests/run.sh",),
    )
    assert [offers.load(kept_2, path.name)[1].asked for path in offers.folder(kept_2).iterdir()] == [("ada",)]
    assert [unproposed.of(kept_2, each) for each in unproposed.by(kept_2, "bo")] == [("bo", "uncommitted")]


def test_format_2_runs_requests_and_notices(kept_2):
    runs = list(Book(kept_2).every())
    assert (len(runs), round(sum(run.cost_usd or 0 for run in runs), 2)) == (14, 2.71)
    assert [
        [each.command for each in requests.every(kept_2, state)]
        for state in (requests.OPEN, requests.ANSWERED, requests.CLOSED)
    ] == [["make deploy"], ["npm install"], ["make docs"]]
    assert (night.read(kept_2).max_spend, notifiers.load_fault(kept_2, "command.json").cause) == (
        40,
        "it exited with 1",
    )


@pytest.fixture
def kept_3(tmp_path, clock):
    clock.now = 1798750700
    return Fam(shutil.copytree(KEPT.with_name("format-3"), tmp_path / "kept"), clock=clock)


def test_format_3_opens_with_its_hold_and_its_pull_request(kept_3):
    before, snapshot = contents(kept_3.root), Observer(kept_3).snapshot()
    assert (snapshot.damage, snapshot.read_only, contents(kept_3.root)) == ((), "", before)
    pushed, held = logs.every(kept_3)
    assert ([each.kind for each in held.holds], pushed.holds, bool(pushed.comparison)) == (
        ["conflict_markers"],
        (),
        True,
    )
    assert (snapshot.pull.number, snapshot.pull.changes) == (1, {(pushed.id, pushed.commit)})
    assert snapshot.pull.carries(train.read(kept_3))


def test_format_3_orders_answers_asides_and_limits(kept_3):
    queue = {one.summary: one for place in task.places(kept_3) for one in task.readable(kept_3, *place)}
    assert set(queue.pop("Sum up").follows) == {one.id for one in queue.values()}
    assert (len(queue), "Keep the API." in plans.latest(kept_3).context) == (18, True)
    assert "By date" in answers.in_words(kept_3, queue["Step 1"].id)
    assert [each.actor for each in set_aside.every(kept_3)] == ["bo"]
    assert payers.limit_of(kept_3, payers.Payer(payers.SUBSCRIPTION, "a plan", "claude")).words == "Used up."
