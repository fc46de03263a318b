"""Who gets a message, how it is found again, and what mail other activity makes."""

import multiprocessing
import os

import pytest

from famstore import Refused, mail, sessions, tasks
from famstore.disk import files
from famstore.mail import Match, addressing, threads, unread
from famstore.mail.delivery import Receiver
from famstore.sessions import Handoff
from support.fams import MORNING, contents, write_manifest
from support.stories import places, put, trouble

DAY = 86400


def waiting(agent):
    return [message.summary for message in unread.inbox(agent.fam, agent.name)["new"]]


def test_a_group_is_expanded_once_and_leaves_out_the_sender(fam, ada):
    addressing.set_group(ada, "leads", "ada,bo")
    sent = mail.send(ada, "@leads", {}, cc="@all,operator")
    addressing.set_group(ada, "leads", "cy")
    assert (sent.recipients, sent.cc) == (("bo",), ("cy", "operator"))
    assert places(fam, sent) == ["bo/new", "cy/new", "operator/new"]
    assert mail.show(fam, f"{sent.id}@cy").stored == sent.stored | {"to": "cy"}
    with pytest.raises(Refused, match=r"no group @laeds\. Did you mean @leads\?"):
        mail.send(ada, "@laeds", {})
    with pytest.raises(Refused, match="@bo already means someone"):
        addressing.set_group(ada, "bo", "cy")


def test_a_role_is_no_address(fam, ada):
    put(fam.own / "settings.toml", '[agents.bo]\nrole = "reviewer"\n')
    for address in ("reviewer", "@reviewer"):
        with pytest.raises(Refused):
            mail.send(ada, address, {})
    assert mail.send(ada, "cy", {"text": "Ask @reviewer"}).cc == ()


def test_a_mention_copies_a_member_in_unless_it_is_an_address_or_code(ada):
    for text in ("@cy look", "(@cy), @bo and @ada", "Ask @cy.", "`x` @cy's turn `y`", "```\nx\n```\n@cy"):
        assert mail.send(ada, "bo", {"text": text}).cc == ("cy",), text
    for text in ("me@cy.example", "me@cy", "`@cy`", "``a ` @cy``", "```\n@cy\n```", "@cyan @all", "@cy/pkg"):
        assert mail.send(ada, "bo", {"text": text}).cc == (), text


def test_a_message_may_have_256_recipients_and_no_more(fam, repo, ada):
    crowd = [f"a{number}" for number in range(256)]
    write_manifest(fam.root, ["ada", "bo", *crowd], repo)
    assert addressing.resolve(fam, "ada", crowd, (), ()) == (crowd, [])
    before = contents(fam.root)
    for to, cc in (("@all", ""), (crowd, "bo")):
        with pytest.raises(Refused, match="257 recipients are more than the limit of 256"):
            mail.send(ada, to, {}, cc=cc)
    assert contents(fam.root) == before


def test_every_way_of_looking_agrees_on_what_a_filter_matches(fam, ada, bo, cy):
    ask = mail.send(bo, "ada", {})
    mail.send(ada, "bo", {})
    for sender, options, match in [
        (ada, {"type": "review"}, Match(type="review")),
        (cy, {}, Match(sender="cy")),
        (ada, {"in_reply_to": ask.id}, Match(sender="ada", reply_to=ask.id[:8])),
    ]:
        assert mail.peek(fam, "bo", match) is None
        sent = mail.send(sender, "bo", {}, **options)
        assert [message.id for message in unread.inbox(fam, "bo", match)["new"]] == [sent.id]
        assert mail.peek(fam, "bo", match).id == mail.receive(bo, match).id == sent.id


def test_a_thread_crosses_mailboxes_and_looks_back_30_days_unless_told(fam, ada, bo, cy, clock):
    start = mail.send(ada, "bo,cy", {"text": "Start"})
    clock.advance(31 * DAY)
    reply = mail.send(bo, "ada", {"text": "Reply"}, in_reply_to=start.id)
    mail.send(ada, "bo", {"text": "Unrelated"})
    mail.send(cy, "ada", {"text": "Sibling"}, in_reply_to=start.id)
    mail.send(ada, "@all", {"text": "Thanks"}, in_reply_to=reply.id)
    recent = ["Reply", "Sibling", "Thanks"]
    assert [message.summary for message in threads.thread(fam, reply.id)] == recent
    assert [message.summary for message in threads.thread(fam, reply.id, window=32 * DAY)] == [
        "Start",
        *recent,
    ]


def test_a_receipt_has_each_recipients_state_and_times_and_makes_no_mail(fam, ada, bo, cy, clock):
    sent = mail.send(ada, "bo", {}, cc="cy")
    clock.advance(10)
    mail.receive(bo)
    clock.advance(10)
    mail.ack(bo, sent.id, "fine")
    assert threads.receipt(fam, sent).deliveries == (
        threads.Delivery("bo", False, "acked", MORNING + 10, MORNING + 20, "fine"),
        threads.Delivery("cy", True, "unread", None, None, None),
    )
    assert [message.id for message in threads.sent(fam, "ada", unread=True)] == [sent.id]
    mail.receive(cy)
    assert threads.sent(fam, "ada", unread=True) == []
    assert waiting(ada) == []


def test_a_message_that_takes_down_five_servers_is_parked_for_the_operator(fam, ada, bo):
    poison, behind = mail.send(ada, "bo", {"text": "Poison"}), mail.send(ada, "bo", {"text": "Behind"})
    received = []
    for _ in range(6):
        server = Receiver(bo)
        received.append(server.receive().id)
        server.seat.leave()
    assert received == [poison.id] * 5 + [behind.id]
    assert places(fam, poison) == ["bo/parked"]
    assert [finding.actor for finding in trouble(fam) if finding.id == poison.id] == ["bo"]


def test_a_session_leaves_one_unread_notice_and_after_its_closeout_only_a_handoff_does(ada, bo, cy):
    sessions.start(ada, "auth", "bo", "Tokens?")
    sessions.append(ada, "auth", "Or cookies?")
    assert (waiting(ada), waiting(bo), waiting(cy)) == ([], ["ada started session auth: Tokens?"], [])
    mail.receive(bo)
    sessions.append(ada, "auth", "Tokens", kind="closeout")
    assert mail.receive(bo).summary == "ada wrote in session auth: Tokens"
    sessions.append(ada, "auth", "Thanks")
    assert waiting(bo) == []
    sessions.append(ada, "auth", "One more", handoff=Handoff("Write it", "Tokens", "A patch"))
    assert waiting(bo) == ["ada wrote in session auth: One more"]


def test_a_task_tells_its_suggested_owner_who_must_exist(ada, bo):
    task = tasks.post(ada, {"text": "Lint"}, suggested_owner="bo")
    assert waiting(bo) == [f"ada posted task {task.id[:8]} for you: Lint"]
    with pytest.raises(Refused, match="Did you mean bo"):
        tasks.post(ada, {"text": "Lint"}, suggested_owner="bbo")


def test_a_send_that_dies_between_two_copies_is_finished_by_the_next_writer(fam, ada, cy):
    def die_after_the_first_copy():
        move = files.move

        def last_move(source, target):
            moved = move(source, target)
            return os._exit(9) if target.parent.name == "new" else moved

        files.move = last_move
        mail.send(ada, "bo,cy,operator", {"text": "To all"})

    sender = multiprocessing.get_context("fork").Process(target=die_after_the_first_copy)
    sender.start()
    sender.join()
    assert (sender.exitcode, len(list(fam.root.glob("*/new/*")))) == (9, 1)
    assert places(fam, mail.receive(cy)) == ["bo/new", "cy/processing", "operator/new"]
