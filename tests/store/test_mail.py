import json
import os
import sys

import pytest

from famstore import Refused, mail
from famstore.mail.delivery import Receiver
from support.fams import MORNING, contents
from support.stories import FOREIGN_ID, foreign_message, places, put, trouble


def test_a_message_moves_from_new_to_processing_to_cur(fam, ada, bo):
    sent = mail.send(ada, "bo", {"text": "Hello"})
    assert places(fam, sent) == ["bo/new"]
    got = mail.receive(bo)
    assert (got.id, got.sender, got.ts, got.payload) == (sent.id, "ada", MORNING, {"text": "Hello"})
    assert (places(fam, sent), mail.seen(fam, "bo", sent.id)) == (["bo/processing"], False)
    mail.ack(bo, sent.id[:8])
    assert (places(fam, sent), mail.seen(fam, "bo", sent.id)) == (["bo/cur"], True)
    assert mail.receive(bo) is None


def test_mail_arrives_in_the_order_it_was_sent(ada, bo):
    for number in range(5):
        mail.send(ada, "bo", {"n": number})
    assert [mail.receive(bo).payload["n"] for _ in range(5)] == [0, 1, 2, 3, 4]


def test_a_filtered_receive_leaves_other_mail_unread(fam, ada, bo, cy):
    first = mail.send(ada, "bo", {})
    mail.send(cy, "bo", {})
    assert mail.receive(bo, mail.Match(sender="cy")).sender == "cy"
    assert places(fam, first) == ["bo/new"]


def test_a_repeated_ack_keeps_the_first_outcome(fam, ada, bo):
    sent = mail.send(ada, "bo", {})
    mail.receive(bo)
    mail.ack(bo, sent.id, "first")
    mail.ack(bo, sent.id, "second")
    assert mail.show(fam, sent.id).outcome == "first"


def test_unread_mail_cannot_be_acked(ada, bo):
    sent = mail.send(ada, "bo", {})
    with pytest.raises(Refused, match="is unread, not reserved"):
        mail.ack(bo, sent.id)


def test_expired_mail_is_moved_aside_by_a_receive_but_not_by_a_peek(fam, ada, bo, clock):
    sent = mail.send(ada, "bo", {}, expires_at=MORNING + 5)
    clock.advance(5)
    assert (mail.peek(fam, "bo"), places(fam, sent)) == (None, ["bo/new"])
    assert (mail.receive(bo), places(fam, sent)) == (None, ["bo/expired"])


def test_a_message_handed_back_five_times_is_parked(fam, ada, bo):
    sent = mail.send(ada, "bo", {})
    assert [mail.nack(bo, mail.receive(bo).id).state for _ in range(5)] == ["new"] * 4 + ["parked"]
    assert places(fam, sent) == ["bo/parked"]


def test_a_new_server_takes_back_only_what_earlier_servers_reserved(fam, ada, bo):
    by_cli = mail.send(ada, "bo", {})
    mail.receive(bo)
    foreign_message(fam, "processing")
    server, second = Receiver(bo), Receiver(bo)
    assert server.receive().id == FOREIGN_ID
    with pytest.raises(Refused, match="Another server is already receiving"):
        second.receive()
    assert server.receive() is None
    server.seat.leave()
    assert places(fam, by_cli) == ["bo/processing"]


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


@pytest.mark.parametrize(
    ("to", "payload", "reason"),
    [
        ("bo,cyy", {}, "Did you mean cy"),
        ("tasks", {}, "reserved"),
        ("../x", {}, "not a valid actor name"),
        ("", {}, "no recipient"),
        ("bo", {"text": "x" * 2**20}, "limit of 1 MiB"),
        ("bo", nested(65), "limit of 64 levels"),
        ("bo", {"n": float("nan")}, "NaN"),
    ],
)
def test_a_refused_send_writes_nothing(fam, ada, to, payload, reason):
    before = contents(fam.root)
    with pytest.raises(Refused, match=reason):
        mail.send(ada, to, payload)
    assert contents(fam.root) == before


def test_a_payload_at_the_nesting_limit_reads_back(ada, bo):
    mail.send(ada, "bo", nested(64))
    assert mail.receive(bo).payload == nested(64)


def test_unknown_fields_survive_an_ack(fam, bo):
    path = foreign_message(fam, trace={"span": [1, None]}, später=None)
    before = json.loads(path.read_bytes())
    mail.ack(bo, mail.receive(bo).id, {"ok": True})
    assert json.loads((fam.root / "bo/cur" / path.name).read_bytes()) == before | {"outcome": {"ok": True}}


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("0.json", "", "it is empty"),
        ("0.json", "hello", "it is not JSON (Expecting value at column 1)"),
        ("0.json", "[]", "it is not a JSON object"),
        ("0.json", '{"id": "a", "ts": 1}', "it is not a valid message (missing required field `from`)"),
        pytest.param("0.json", "[" * 100_000, "it is nested too deeply", id="deep"),
        pytest.param(
            os.fsdecode(b"0\xff.json"),
            "{}",
            "its name is not plain UTF-8 text",
            marks=pytest.mark.skipif(sys.platform == "darwin", reason="macOS refuses such a name"),
            id="name",
        ),
    ],
)
def test_mail_behind_a_damaged_file_is_delivered_and_the_file_is_kept(fam, ada, bo, name, data, cause):
    path = put(fam.root / "bo/new" / name, data)
    sent = mail.send(ada, "bo", {})
    assert mail.receive(bo).id == sent.id
    assert mail.receive(bo) is None
    assert [(f.kind, f.why) for f in trouble(fam)] == [
        ("damaged", f"bo/new/{name}: {cause}. Nothing was deleted.")
    ]
    assert path.read_text() == data


def test_a_file_managers_copy_of_a_message_is_shown_as_damage_and_not_delivered(fam, ada, bo):
    sent = mail.send(ada, "bo", {})
    path = fam.root / "bo/new" / sent.file_name
    copy = put(path.with_stem(f"{path.stem} copy"), path.read_bytes())
    mail.ack(bo, mail.receive(bo).id)
    assert mail.receive(bo) is None
    assert [(f.kind, f.id) for f in trouble(fam)] == [("damaged", fam.relative(copy))]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"\n\n{text}\n\n",
        lambda text: json.dumps(json.loads(text), sort_keys=True),
    ],
    ids=["bom", "utf-16", "crlf", "blank lines", "key order"],
)
def test_a_message_saved_by_an_editor_reads_the_same(fam, bo, saved):
    path = foreign_message(fam)
    clean = mail.peek(fam, "bo")
    put(path, saved(path.read_text()))
    assert mail.receive(bo).stored == clean.stored


@pytest.mark.parametrize("place", ["tmp/.famtui-outbox-{}", ".famtui/outbox/{}"])
def test_the_next_writer_finishes_a_send_that_crashed_after_its_commit(fam, ada, bo, clock, place):
    sent = mail.send(ada, "bo,cy", {})
    batch = fam.root / place.format(sent.file_name)
    batch.mkdir(parents=True)
    (fam.root / "cy/new" / sent.file_name).rename(batch / "cy")
    assert [f.key for f in trouble(fam)] == ["nobody_listening:bo"]
    clock.advance(60)
    assert {(f.kind, f.actor) for f in trouble(fam)} == {("damaged", "cy"), ("nobody_listening", "bo")}
    mail.receive(bo)
    assert places(fam, sent) == ["bo/processing", "cy/new"]
    assert [f.key for f in trouble(fam)] == ["nobody_listening:cy"]
