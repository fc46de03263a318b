import pytest

from famstore import Refused, mail, tasks
from famstore.oversight.actions.releasing import release
from famstore.oversight.actions.taking import locate
from famstore.oversight.actions.undo import undo
from support.stories import claimed_task, foreign_message, places, stuck_message, trouble


def test_a_message_whose_server_is_gone_is_released_at_once(fam, ada, bo, operator):
    message = stuck_message(ada, bo)
    assert release(operator, [message]).summary == "Released “Review the parser” to bo's inbox."
    assert trouble(fam) == []
    assert (mail.receive(bo).id, trouble(fam)) == (message.id, [])


def test_a_message_released_on_its_fifth_delivery_is_delivered(fam, ada, bo, operator):
    sent = mail.send(ada, "bo", {})
    for _ in range(4):
        mail.nack(bo, mail.receive(bo).id)
    release(operator, [mail.receive(bo)]).proceed()
    assert mail.receive(bo).id == sent.id
    assert mail.nack(bo, sent.id).state == "parked"


def test_a_message_that_may_be_in_hand_is_released_only_after_a_yes(fam, ada, bo, operator):
    mail.send(ada, "bo", {"text": "Draft"})
    message = mail.receive(bo)
    preview = release(operator, [message])
    assert preview.warnings == ("bo still holds “Draft”, reserved 0s ago, and may be working on it.",)
    assert places(fam, message) == ["bo/processing"]
    preview.proceed()
    assert places(fam, message) == ["bo/new"]


def test_a_yes_does_not_cover_a_later_reservation(fam, ada, bo, operator, clock):
    mail.send(ada, "bo", {})
    message = mail.receive(bo)
    preview = release(operator, [message])
    mail.nack(bo, message.id)
    clock.advance(1)
    mail.receive(bo)
    with pytest.raises(Refused, match="bo still holds"):
        preview.proceed()
    assert places(fam, message) == ["bo/processing"]


def test_a_lease_renewed_since_it_was_seen_asks_first(fam, ada, operator, clock):
    task = claimed_task(ada)
    clock.advance(61)
    tasks.heartbeat(ada, task.id, 60)
    assert release(operator, [task]).warnings == ("ada still holds “Migrate auth tables”, for 1m more.",)
    assert places(fam, task) == ["tasks/claimed/ada"]


def test_a_bulk_release_spares_what_was_acked_and_is_undone_as_one(fam, ada, bo, operator):
    messages = [stuck_message(ada, bo, text) for text in ("one", "two", "three")]
    mail.ack(bo, messages[1].id)
    report = release(operator, messages)
    assert report.refused == ("“two” in bo's mailbox is now acked, so it was left alone.",)
    assert [places(fam, m) for m in messages] == [["bo/new"], ["bo/cur"], ["bo/new"]]
    undo(operator)
    assert [places(fam, m) for m in messages] == [["bo/processing"], ["bo/cur"], ["bo/processing"]]


def test_undo_gives_a_lease_back_exactly_as_it_was(fam, ada, operator, clock):
    task = claimed_task(ada)
    clock.advance(61)
    release(operator, [task])
    assert (places(fam, task), tasks.find(fam, task.id).swept_from) == (["tasks/open"], "ada")
    undo(operator)
    assert tasks.leases(fam) == [task]
    with pytest.raises(Refused, match="nothing to undo"):
        undo(operator)


def test_undo_names_who_acted_since_and_then_reaches_the_action_before(fam, ada, bo, operator, clock):
    task, message = claimed_task(ada), stuck_message(ada, bo)
    clock.advance(61)
    release(operator, [task])
    release(operator, [message])
    mail.receive(bo)
    with pytest.raises(Refused, match="bo reserved it at 08:43"):
        undo(operator)
    undo(operator)
    assert places(fam, task) == ["tasks/claimed/ada"]


def test_an_id_in_several_mailboxes_needs_the_actor(fam, ada):
    sent = mail.send(ada, "bo,cy", {})
    with pytest.raises(Refused, match=f"Name one of {sent.id[:8]}@bo and {sent.id[:8]}@cy"):
        locate(fam, sent.id)
    assert locate(fam, f"{sent.id[:8]}@cy").mailbox == "cy"


def test_a_prefix_must_be_unique(fam):
    foreign_message(fam, id="ab" + "0" * 30)
    foreign_message(fam, id="ab" + "1" * 30)
    with pytest.raises(Refused, match="the start of 2 message ids"):
        locate(fam, "ab")
    assert locate(fam, "AB1").id == "ab" + "1" * 30
