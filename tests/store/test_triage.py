"""Each kind of trouble with mail and files, and each of its fixes, undone where it can be."""

import os

import pytest

from famstore import Refused, mail, sessions, tasks
from famstore.fam import settings
from famstore.fam.handles import Fam, stand_in_agent
from famstore.fam.presence import Seat
from famstore.mail import sending
from famstore.oversight.actions import composing
from famstore.oversight.actions.dismissing import dismiss
from famstore.oversight.actions.forwarding import forward
from famstore.oversight.actions.releasing import release
from famstore.oversight.actions.snoozing import snooze
from famstore.oversight.actions.undo import undo
from famstore.tasks.task import path_of
from support.fams import write_manifest
from support.stories import claimed_task, foreign_message, places, put, stored, trouble, worktree


def keys(fam, **options):
    return [finding.key for finding in trouble(fam, **options)]


def only(fam, **options):
    (finding,) = trouble(fam, **options)
    return finding


@pytest.fixture
def listening(bo):
    seat = Seat(bo, "server")
    seat.take()
    yield
    seat.leave()


def test_a_reply_goes_in_the_thread_and_acks_the_question(fam, bo, operator, listening):
    asked = mail.send(bo, "operator", {"text": "Ship it?"})
    finding = only(fam)
    assert finding.why == "bo wrote to you at 08:42, and you have not answered."
    draft = composing.draft_for([finding], finding.targets)
    report = composing.send(operator, draft, draft.to, "Yes")
    [reply], [acked] = stored(fam, "bo/new"), stored(fam, "operator/cur")
    assert (reply["from"], reply["in_reply_to"], reply["payload"]) == ("operator", asked.id, {"text": "Yes"})
    assert (acked["outcome"], keys(fam)) == ({"answered_by": reply["id"]}, [])
    assert report.summary == f"Sent {reply['id'][:8]}. bo will get it now."


def test_dismissing_a_question_only_acks_it_and_undo_asks_again(fam, bo, operator):
    asked = mail.send(bo, "operator", {"text": "Ship it?"})
    dismiss(operator, only(fam).targets)
    assert (places(fam, asked), stored(fam, "bo/new"), keys(fam)) == (["operator/cur"], [], [])
    undo(operator)
    assert (places(fam, asked), keys(fam)) == (["operator/new"], [f"asks_you:{asked.id}"])


def test_mail_is_a_backlog_after_half_an_hour_unless_it_is_a_copy(fam, ada, clock, listening):
    sent = mail.send(ada, "bo", {}, cc="cy")
    clock.advance(1800)
    assert keys(fam) == []
    mail.send(ada, "bo", {})
    clock.advance(1)
    finding = only(fam)
    assert (finding.key, [one.id for one in finding.targets]) == ("unread_backlog:bo", [sent.id])
    assert (
        finding.why
        == "bo has left 1 message unread for up to 30m. bo is started, but is not taking its mail."
    )


def test_a_gone_agents_mail_is_one_row_that_says_how_to_start_it(fam, repo, ada, clock):
    worktree(repo, "bo")
    put(settings.path(fam), '[agents.bo]\nprogram = "codex"\n')
    mail.send(ada, "bo", {})
    clock.advance(3600)
    assert only(fam, git=True).advice == "Start the night: S in the console, or `famtui start`."
    mail.send(ada, "bo", {})
    assert (only(fam).key, only(fam).summary) == ("unread_backlog:bo", "2 messages waiting")


def test_a_worktree_in_the_home_folder_is_named_as_a_shell_would_take_it(fam, repo, ada, monkeypatch):
    top = worktree(repo, "bo")
    monkeypatch.setenv("HOME", str(top.parent))
    mail.send(ada, "bo", {})
    assert only(fam, git=True).advice == "To start bo, run its program in ~/wt-bo."


def test_waiting_mail_is_parked_put_back_and_forwarded(fam, ada, operator, listening):
    sent = mail.send(ada, "cy", {"text": "Review"}, type="review")
    dismiss(operator, only(fam).targets)
    assert (places(fam, sent), keys(fam)) == (["cy/parked"], [])
    undo(operator)
    assert places(fam, sent) == ["cy/new"]
    forward(operator, only(fam).targets, "bo")
    [copy] = stored(fam, "bo/new")
    assert (copy["type"], copy["payload"], copy["original_sender"]) == ("review", {"text": "Review"}, "ada")
    assert (places(fam, sent), keys(fam)) == (["cy/cur"], [])


def test_forwarding_to_an_unknown_name_changes_nothing(fam, ada, operator):
    sent = mail.send(ada, "cy", {})
    with pytest.raises(Refused, match="boo"):
        forward(operator, only(fam).targets, "boo")
    assert places(fam, sent) == ["cy/new"]


def test_an_orphans_mail_goes_to_the_near_name(fam, ada, operator, listening):
    sent = sending.dispatch(ada, ["boo"], [], "message", {"text": "Hello"}, {})
    finding = only(fam)
    assert (
        finding.why == "boo is not on the roster, so nobody reads this mailbox. The sender may have meant bo."
    )
    preview = release(operator, finding.targets)
    assert (preview.title, places(fam, sent)) == ("Deliver to bo?", ["boo/new"])
    preview.proceed()
    assert [one["payload"] for one in stored(fam, "bo/new")] == [{"text": "Hello"}]
    assert (places(fam, sent), keys(fam)) == (["boo/cur"], [])


def test_an_orphan_with_no_near_name_can_only_be_forwarded_or_parked(fam, ada, operator):
    sent = sending.dispatch(ada, ["zebulon"], [], "message", {}, {})
    finding = only(fam)
    assert finding.fixes == ("forward", "dismiss")
    with pytest.raises(Refused, match="no name is near it"):
        release(operator, finding.targets)
    dismiss(operator, finding.targets)
    assert (places(fam, sent), keys(fam)) == (["zebulon/parked"], [])


@pytest.fixture(params=["expired_mail", "parked"])
def set_aside(request, fam, ada, bo, clock, listening):
    """A message that bo will not be given again, and the folder it is in."""
    expires = request.param == "expired_mail"
    sent = mail.send(ada, "bo", {"text": "Hello"}, expires_at=clock() + 5 if expires else None)
    clock.advance(10)
    while taken := mail.receive(bo):
        mail.nack(bo, taken.id)
    assert keys(fam) == [f"{request.param}:bo"]
    return sent, ["bo/expired" if expires else "bo/parked"]


def test_mail_set_aside_is_delivered_again_for_good(fam, bo, operator, set_aside):
    sent, folder = set_aside
    before = stored(fam, folder[0])
    release(operator, only(fam).targets)
    assert (places(fam, sent), keys(fam)) == (["bo/new"], [])
    undo(operator)
    assert stored(fam, folder[0]) == before
    release(operator, only(fam).targets)
    mail.nack(bo, mail.receive(bo).id)
    assert places(fam, sent) == ["bo/new"]


def test_mail_set_aside_rests_where_it_is_or_is_forwarded(fam, operator, set_aside):
    sent, folder = set_aside
    dismiss(operator, only(fam).targets)
    assert (places(fam, sent), keys(fam)) == (folder, [])
    undo(operator)
    forward(operator, only(fam).targets, "cy")
    assert [one["payload"] for one in stored(fam, "cy/new")] == [{"text": "Hello"}]
    assert (places(fam, sent), keys(fam)) == (["bo/cur"], [])


def test_a_silent_agent_is_asked_or_loses_its_task_after_a_preview(fam, ada, operator, clock):
    task = claimed_task(ada, ttl=86400)
    clock.advance(1800)
    assert keys(fam) == []
    clock.advance(1)
    finding = only(fam)
    draft = composing.draft_for([finding], finding.targets)
    assert (finding.key, draft.to) == ("silent_agent:ada", "ada")
    assert draft.text == "Are you still working on “Migrate auth tables”?"
    release(operator, finding.targets).proceed()
    assert (places(fam, task), keys(fam)) == (["tasks/open"], [])
    undo(operator)
    assert places(fam, task) == ["tasks/claimed/ada"]
    tasks.heartbeat(ada, task.id)
    assert keys(fam) == []


def test_an_expired_leases_task_is_cancelled_and_put_back(fam, ada, operator, clock):
    task = claimed_task(ada)
    before = stored(fam, "tasks/claimed/ada")
    clock.advance(61)
    dismiss(operator, only(fam).targets)
    assert ([one["result"] for one in stored(fam, "tasks/done")], keys(fam)) == ([{"cancelled": True}], [])
    undo(operator)
    assert (places(fam, task), stored(fam, "tasks/claimed/ada")) == (["tasks/claimed/ada"], before)


def test_a_second_roots_mail_comes_home_whole_and_later_mail_is_reported(fam, repo, operator, listening):
    write_manifest(root := fam.root.with_name("fam-old"), ["ada", "bo"], repo)
    other = Fam(root, clock=fam.clock)
    sent = mail.send(stand_in_agent(other, "ada"), "bo", {"text": "Anyone?"})
    before, finding = stored(other, "bo/new"), only(fam, git=True)
    assert (finding.kind, finding.summary) == ("split_brain", "1 message stranded in fam-old")
    assert not release(operator, finding.targets).undoable
    assert (stored(fam, "bo/new"), places(other, sent), keys(fam, git=True)) == (before, ["bo/cur"], [])
    release(operator, finding.targets)
    assert stored(fam, "bo/new") == before
    mail.send(stand_in_agent(other, "ada"), "bo", {})
    assert keys(fam, git=True) == [f"split_brain:{root}"]


def test_a_task_left_in_staging_returns_to_the_queue(fam, ada, bo, operator, clock):
    task = tasks.post(ada, {"title": "Rotate the keys"})
    left = path_of(fam, task).rename(fam.staging / "claim-1.json")
    os.utime(left, (clock(), clock()))
    assert keys(fam) == []
    clock.advance(3600)
    assert (only(fam).key, only(fam).summary) == ("stranded_file:tmp", "Rotate the keys")
    release(operator, only(fam).targets)
    assert (places(fam, task), left.exists(), keys(fam)) == (["tasks/open"], False, [])
    undo(operator)
    assert (places(fam, task), left.exists()) == ([], True)


def test_a_damaged_file_is_set_aside_whole_and_put_back(fam, operator):
    torn = put(fam.root / "bo/new/torn.json", '{"id": ')
    dismiss(operator, only(fam).targets)
    [kept] = (fam.own / "damaged").rglob("*.json")
    assert (kept.read_text(), torn.exists(), keys(fam)) == ('{"id": ', False, [])
    undo(operator)
    assert (torn.read_text(), keys(fam)) == ('{"id": ', ["damaged:bo/new/torn.json"])


def test_a_file_repaired_since_it_was_shown_is_left_alone(fam, operator):
    torn = put(fam.root / "bo/new/torn.json", '{"id": ')
    seen = only(fam)
    put(torn, '{"id": "repaired"}')
    with pytest.raises(Refused, match="has changed since it was shown"):
        dismiss(operator, seen.targets)
    assert torn.exists()


def test_the_settings_file_is_never_set_aside(fam, operator):
    path = put(settings.path(fam), "nonsense = 1")
    with pytest.raises(Refused, match="`famtui config` opens it"):
        dismiss(operator, only(fam).targets)
    assert path.exists()


def test_a_session_is_idle_until_someone_writes_and_a_prod_goes_to_its_participants(fam, ada, clock):
    sessions.start(ada, "auth", "ada", "Tokens?")
    clock.advance(1800)
    assert keys(fam) == []
    clock.advance(1)
    finding = only(fam)
    draft = composing.draft_for([finding], finding.targets)
    assert (finding.key, draft.to) == ("idle_session:auth", "ada")
    assert draft.text == "Session auth has gone quiet. Please go on with it, or write a closeout."
    sessions.append(ada, "auth", "Still thinking")
    assert keys(fam) == []


def test_telling_both_agents_settles_an_overlap_until_it_grows(fam, repo, ada, bo, operator):
    tops = [worktree(repo, name) for name in ("ada", "bo")]
    for top in tops:
        put(top / "README.md", top.name)
    for agent in (ada, bo):
        tasks.claim(agent, tasks.post(agent, {}).id)
    finding = only(fam, git=True)
    assert finding.why == "ada and bo have each changed README.md, so their branches may conflict."
    draft = composing.draft_for([finding], finding.targets)
    composing.send(operator, draft, draft.to, draft.text)
    told = "ada and bo: you are each changing README.md. Please agree who goes first."
    assert [mail.receive(agent).payload["text"] for agent in (ada, bo)] == [told] * 2
    assert keys(fam, git=True) == []
    for top in tops:
        put(top / "new.py", "")
    assert only(fam, git=True).summary == "with bo: README.md and new.py"


def test_eighty_stuck_messages_are_snoozed_until_they_change_and_released_at_once(fam, operator, clock):
    for number in range(80):
        foreign_message(fam, "processing", id=f"{number:032x}")
    snooze(operator, [only(fam)])
    clock.advance(86400)
    assert keys(fam) == []
    undo(operator)
    snooze(operator, [only(fam)])
    foreign_message(fam, "processing", id="f" * 32)
    assert release(operator, only(fam).targets).summary == "Released 81 items."
    assert (len(stored(fam, "bo/new")), stored(fam, "bo/processing")) == (81, [])


def test_after_a_night_asleep_whoever_holds_a_seat_is_not_called_gone(fam, ada, cy, clock, listening):
    (loop := Seat(cy, "loop")).take()
    clock.advance(10 * 3600)
    mail.send(ada, "bo,cy", {})
    assert keys(fam) == []
    loop.leave()
    assert keys(fam) == ["nobody_listening:cy"]
