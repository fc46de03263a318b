"""A summary saves time and changes no answer. Each test compares a look with one after the cache is deleted."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest

from famstore import mail, sessions, tasks
from famstore.checks import claims
from famstore.contracts import book
from famstore.disk import codec, files
from famstore.drift import alerts
from famstore.execution import Result
from famstore.fam import cache, records
from famstore.mail import threads
from famstore.notes import note, recall
from famstore.oversight.actions import archiving
from famstore.oversight.findings.review import findings
from famstore.oversight.reports.brief import Briefer
from famstore.oversight.snapshot.observer import Observer
from famstore.prompting.prime import prime
from famstore.proposals import logs
from famstore.proposals.fold import Event
from famstore.sessions import session
from support.fams import contents
from support.reminding import contract_file, watch_folders
from support.stories import put

DAY = 86400


def append(path, *events):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab") as log:
        log.writelines(codec.encode(event) + b"\n" for event in events)


def claim(fam, text, *held):
    added = claims.Event("added", records.new_id(fam.clock()), "bo", fam.clock(), text, "5e" * 20, "true")
    append(claims.ledger(fam).path, added, *(ran(fam, added.id, each) for each in held))
    return added.id


def ran(fam, claim_id, held):
    return claims.Event(
        "ran", claim_id, "cy", fam.clock(), held=held, result=Result("true", 1 - held, False, "")
    )


def unread(fam, sender, to, text):
    fields = {"id": records.new_id(fam.clock()), "from": sender, "to": to, "ts": fam.clock()}
    path = fam.root / to / "new" / records.file_name(fields["id"])
    put(path, records.file_bytes(fields | {"payload": {"text": text}}))


def entry(fam, body, actor="ada", **more):
    return {"id": records.new_id(fam.clock()), "actor": actor, "ts": fam.clock(), "body": body, **more}


def done_task(fam, title, days_ago=0):
    ts = fam.clock() - days_ago * DAY
    fields = {"id": records.new_id(ts), "status": "done", "created_at": ts, "completed_at": ts, "owner": "bo"}
    path = fam.root / "tasks/done" / records.file_name(fields["id"])
    put(path, records.file_bytes(fields | {"payload": {"title": title}}))
    os.utime(path, (ts, ts))


@pytest.fixture
def grown(fam, ada, clock, tmp_path):
    """Enough of each kind of record to get a summary."""
    clock.now = time.time() - 60 * DAY
    watch_folders(fam, tmp_path / "handoffs")
    sessions.start(ada, "long", "ada,bo", "Begin")
    for number in range(400):
        clock.advance(0.15 * DAY)
        claim(fam, f"Claim {number}", *[True] * (number % 50 > 0))
        ids = (records.new_id(clock()),)
        append(note.ledger(fam).path, note.Event("added", ids, "bo", clock(), f"Note {number}", number < 2))
        fired = alerts.Event(
            "fired", f"a-{number:08x}", "ada", clock(), "force_push", "command", "git push -f"
        )
        acked = alerts.Event("acked", fired.id, "operator", clock(), outcome="acted")
        append(alerts.ledger(fam, "ada").path, fired, *[acked] * (number > 0))
        append(session.folder(fam, "long") / session.LOG, *(entry(fam, "word " * 100) for _ in range(4)))
        done_task(fam, f"Task {number}")
        first = Event(event="submitted", id=records.new_id(clock()), actor="bo", ts=clock(), commit="5e" * 20)
        append(
            logs.ledger(fam, first.id).path, first, Event(event="withdrawn", id="w", actor="bo", ts=clock())
        )
        put(logs.folder(fam) / f"{first.id}.ended", b"")
    for number in range(120):
        unread(fam, "ada" if number < 2 else "cy", "bo", f"Message {number}")
        contract_file(tmp_path / f"handoffs/{number}.md", id=f"c{number}", status="consumed")
    look(fam)
    return fam


def look(fam):
    """All that an operator and an agent are told, as a new process would work it out."""
    time.sleep(2 * files.CLOCK_TICK)  # a file that changed just now is never trusted
    cache._worked_out.clear()
    snapshot = (observer := Observer(fam)).snapshot()
    return {
        "findings": [finding.as_json() for finding in findings(snapshot, fam.clock())],
        "brief": Briefer(observer.history).brief(snapshot),
        "unread": [one.stored for box in snapshot.mailboxes for one in box.unread],
        "sessions": [(one.as_json(), list(one.items), one.open_handoffs()) for one in snapshot.sessions],
        "claims": (snapshot.claims, snapshot.claims_made),
        "proposals": snapshot.proposals,
        "contracts": snapshot.contracts,
        "rates": alerts.rates(fam),
        "prime": prime(fam, "ada").text,
    }


def the_same_afresh(fam):
    assert any(cache.summaries(fam).iterdir())
    found = look(fam)
    shutil.rmtree(cache.summaries(fam))
    assert found == look(fam)
    return found


def kinds(found):
    return [finding["kind"] for finding in found["findings"]]


def overwrite(path, old, new):
    """In place, and with the same length, so that neither its folder nor its size shows it."""
    with open(path, "r+b") as file:
        file.seek(file.read().index(old))
        file.write(new)


def test_a_second_look_parses_only_what_is_live(grown, monkeypatch):
    parsed, decode = [], codec.decode_object
    monkeypatch.setattr(codec, "decode_object", lambda data: parsed.append(data) or decode(data))

    def parses():
        parsed.clear()
        cache._worked_out.clear()
        Briefer((observer := Observer(grown)).history).brief(observer.snapshot())
        prime(grown, "ada")
        return len(parsed)

    before = contents(grown.root)
    assert parses() < 30
    shutil.rmtree(cache.summaries(grown))
    assert parses() > 3000
    assert contents(grown.root) == before


def test_a_small_fam_has_no_summary(fam, ada):
    mail.send(ada, "bo", {"text": "Hello"})
    sessions.start(ada, "auth", "ada,bo", "Begin")
    note.add(ada, "Never deploy on a Friday.", locked=True)
    look(fam)
    assert cache.every(fam) == []


def test_what_was_added_since_is_seen(grown, ada, bo, operator, tmp_path):
    first, locked = claims.every(grown)[1], note.every(grown)[0]
    append(claims.ledger(grown).path, ran(grown, first.id, False))
    note.retire(operator, locked.id)
    note.add(ada, "Never deploy on a Friday.", locked=True)
    alerts.ack(operator, "a-00000000", "acted")
    sessions.append(bo, "long", "That is all.", kind="closeout")
    mail.send(ada, "bo", {"text": "One more"})
    tasks.complete(bo, tasks.claim(bo, tasks.post(ada, {"title": "The last task"}).id).id)
    contract_file(tmp_path / "handoffs/7.md", id="c7", receiver="ada", giver="bo")
    found = the_same_afresh(grown)
    assert {"failed_check", "ready_to_close"} <= set(kinds(found)) and "dangerous_command" not in kinds(found)
    assert [len(one.runs) for one in found["claims"][0] if one.id == first.id] == [2]
    assert "The last task" in [item.summary for item in found["brief"].tasks_done]
    for text in ("Never deploy", "Note 1", "One more", "c7"):
        assert text in found["prime"]
    assert "Note 0" not in found["prime"]


def test_an_edit_in_place_is_seen_even_under_a_later_append(grown, bo):
    message = sorted((grown.root / "bo/new").iterdir())[50]
    overwrite(message, b"{", b"[")
    overwrite(claims.ledger(grown).path, b'"Claim 7"', b'"Claim 7\\')
    overwrite(note.ledger(grown).path, b"Note 1", b"Rule 1")
    overwrite(session.folder(grown, "long") / session.LOG, b'"word ', b"'word ")
    claim(grown, "A later one")
    note.add(bo, "A later one")
    sessions.append(bo, "long", "A later one")
    found = the_same_afresh(grown)
    assert kinds(found).count("damaged") == 3
    assert "Rule 1" in found["prime"]


@pytest.mark.parametrize(
    "saved", [lambda data: data[: len(data) // 2], lambda data: data.decode().encode("utf-16")]
)
def test_a_log_that_was_cut_or_saved_another_way_is_read_again(grown, saved):
    first = claims.every(grown)[1]
    for path in (
        claims.ledger(grown).path,
        note.ledger(grown).path,
        session.folder(grown, "long") / session.LOG,
    ):
        path.write_bytes(saved(path.read_bytes()))
    assert "Note 1" in the_same_afresh(grown)["prime"]
    assert claims.find(grown, first.id[:8]) == first


def test_a_task_that_was_posted_long_ago_is_in_the_brief_when_it_is_done(grown):
    done_task(grown, "Long in coming", days_ago=50)
    path = next(path for path in (grown.root / "tasks/done").iterdir() if b"Long in" in path.read_bytes())
    put(path, records.rewritten(codec.decode_object(path.read_bytes()), {"completed_at": grown.clock()}))
    assert "Long in coming" in [item.summary for item in the_same_afresh(grown)["brief"].tasks_done]


@pytest.mark.parametrize(
    "harm",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:-20] + bytes(8) + data[-12:]],
)
def test_a_damaged_summary_is_passed_over(grown, harm):
    sound = look(grown)
    for path in cache.summaries(grown).iterdir():
        path.write_bytes(harm(path.read_bytes()))
    assert look(grown) == sound


def test_it_all_works_with_no_cache_folder(grown):
    sound = look(grown)
    shutil.rmtree(Path.home() / ".cache")
    (Path.home() / ".cache").write_text("not a folder")
    assert look(grown) == sound


def test_a_value_that_a_summary_cannot_hold_is_still_read(grown):
    odd = entry(grown, "half a pair: \ud83d", size=10**30)
    append(session.folder(grown, "long") / session.LOG, odd, *(entry(grown, "more") for _ in range(1200)))
    the_same_afresh(grown)
    assert sessions.read(grown, "long")[-1201].stored == odd


def test_a_long_session_is_read_like_a_short_one(grown):
    log = session.folder(grown, "long") / session.LOG
    stored = [codec.decode_object(line) for line in log.read_bytes().splitlines()]
    assert [one.stored for one in sessions.read(grown, "long")] == stored
    assert [one.stored for one in sessions.read(grown, "long", limit=3)] == stored[-3:]
    later = sessions.read(grown, "long", since_ts=stored[9]["ts"])
    assert [one.stored for one in later] == [one for one in stored if one["ts"] > stored[9]["ts"]]


def test_mail_that_an_agent_sent_is_found_in_a_deep_backlog(grown):
    unread(grown, "ada", "cy", "The newest")
    found = threads.sent(grown, "ada", unread=True)
    assert [one.summary for one in found] == ["The newest", "Message 1", "Message 0"]


@pytest.mark.parametrize("seed", range(5))
def test_the_doubtful_claims_are_those_of_the_whole_log(fam, clock, seed):
    dice, ids = random.Random(seed), []
    for _ in range(12):
        for _ in range(40):
            clock.advance(1)
            ids.append(claim(fam, "It works"))
            append(claims.ledger(fam).path, ran(fam, dice.choice(ids), dice.random() < 0.8))
        assert claims.doubtful(fam) == tuple(one for one in claims.every(fam) if one.state != claims.HELD)
    assert claims.latest(fam, 30) == claims.every(fam)[-30:]


def test_an_old_note_is_offered_for_its_rare_words_among_many_with_the_common_ones(fam, ada, clock):
    note.add(ada, "The importer chokes on zeppelin manifests.")
    for number in range(700):
        clock.advance(1)
        added = note.Event(
            "added", (records.new_id(clock()),), "bo", clock(), f"Fix the importer, part {number}"
        )
        append(note.ledger(fam).path, added)
    recall.refresh(fam)
    assert "zeppelin" in recall.well_matched(fam, "Fix the importer for zeppelin manifests")[0].text


def test_one_of_many_archived_sessions_is_seen_as_soon_as_it_is_reopened(fam, operator):
    for number in range(120):
        put(session.folder(fam, f"old-{number}") / session.TOMBSTONE, b"")
    observer = Observer(fam)
    assert len(observer.snapshot().archived) == len(observer.snapshot().archived) == 120
    archiving.reopen(operator, ["old-7"])
    assert [one.slug for one in observer.snapshot().sessions] == ["old-7"]


def test_a_contract_file_that_was_closed_here_is_listed_once(grown, operator, tmp_path):
    contract_file(tmp_path / "handoffs/7.md", id="c7")
    book.cancel(operator, "c7")
    contract_file(tmp_path / "handoffs/7.md", id="c7", status="consumed")
    assert [one.status for one in book.closed(grown) if one.id == "c7"] == ["cancelled"]


def test_a_deadline_with_no_zone_is_each_readers_local_time(grown, tmp_path, monkeypatch):
    contract_file(tmp_path / "handoffs/7.md", id="c7", deadline="2026-06-12 18:00")
    [in_utc] = look(grown)["contracts"].contracts
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    assert [one.deadline for one in the_same_afresh(grown)["contracts"].contracts] == [
        in_utc.deadline - 9 * 3600
    ]


def test_an_alert_from_the_future_hides_none_from_the_rates(grown):
    before = look(grown)["rates"]["7d"].fired
    for name, ts in (("a-future", grown.clock() + 30 * DAY), ("a-present", grown.clock())):
        append(alerts.ledger(grown, "ada").path, alerts.Event("fired", name, "ada", ts))
        look(grown)
    assert the_same_afresh(grown)["rates"]["7d"].fired == before + 2


@pytest.mark.parametrize("edit", [lambda text: "", lambda text: text.replace("hunter2", "*******")])
def test_a_note_that_was_taken_out_of_the_log_or_changed_there_reaches_no_prompt(fam, ada, edit):
    recall.learn(ada, "The staging password is hunter2.")
    assert recall.well_matched(fam, "What is the staging password?")
    note.ledger(fam).path.write_text(edit(note.ledger(fam).path.read_text()))
    assert recall.well_matched(fam, "What is the staging password?") == []


def test_a_hurried_first_look_believes_the_summary_and_the_next_does_not(grown):
    gone, edited = sorted((grown.root / "bo/new").iterdir())[51:53]  # after the notice of the session
    gone.unlink()
    overwrite(edited, b"{", b"[")
    unread(grown, "cy", "bo", "A later one")
    observer, looks = Observer(grown, is_hurried=True), []
    for _ in range(2):
        snapshot = observer.snapshot()
        texts = [one.summary for box in snapshot.mailboxes if box.actor == "bo" for one in box.unread]
        assert "A later one" in texts
        assert "Message 50" not in texts
        looks.append(("Message 51" in texts, [Path(damage.path).name for damage in snapshot.damage]))
    assert looks == [(True, []), (False, [edited.name])]
