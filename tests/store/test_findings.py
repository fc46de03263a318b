import shutil

from famstore import mail, sessions, tasks
from famstore.mail.delivery import Receiver
from famstore.oversight.snapshot.observer import Observer
from support.fams import contents, write_manifest
from support.stories import (
    claimed_task,
    finished_session,
    foreign_message,
    put,
    read_all,
    stuck_message,
    trouble,
)


def test_each_kind_of_trouble_is_listed_worst_first_with_its_reason(fam, ada, bo, cy, clock):
    stuck_message(ada, cy)
    claimed_task(ada)
    finished_session(ada, bo)
    read_all(ada, bo)
    put(fam.root / "tasks/open/x.json", "")
    clock.advance(3660)
    assert [(finding.kind, finding.why) for finding in trouble(fam)] == [
        ("stuck_reservation", "cy reserved this at 08:42 and never acked. cy's server has ended."),
        (
            "expired_lease",
            "ada claimed this task, and let the lease run out 1h ago without finishing or renewing it.",
        ),
        ("ready_to_close", "ada wrote a closeout at 08:42. Nothing came since."),
        ("damaged", "tasks/open/x.json: it is empty. Nothing was deleted."),
    ]


def test_a_live_servers_reservation_is_stuck_only_by_age(fam, ada, bo, clock):
    mail.send(ada, "bo", {})
    server = Receiver(bo)
    server.receive()
    clock.advance(600)
    assert trouble(fam) == []
    clock.advance(1)
    assert [finding.key for finding in trouble(fam)] == ["stuck_reservation:bo:late"]
    assert Observer(fam).snapshot().mailbox("bo").liveness == "live"
    server.seat.leave()
    assert [finding.key for finding in trouble(fam)] == ["stuck_reservation:bo:gone"]


def test_one_cause_is_one_finding(fam):
    for number in range(80):
        foreign_message(fam, "processing", id=f"{number:032x}")
    assert [(f.summary, len(f.targets)) for f in trouble(fam)] == [("80 messages reserved, never acked", 80)]


def test_litter_is_ignored_in_every_folder(fam, ada, bo):
    mail.send(ada, "bo", {})
    claimed_task(ada)
    sessions.start(ada, "auth", "ada")
    for folder in [fam.root, *filter(lambda path: path.is_dir(), fam.root.rglob("*"))]:
        for name in (".DS_Store", "x.json~", ".x.swp"):
            put(folder / name, b"\0")
    mail.ack(bo, mail.receive(bo).id)
    assert (trouble(fam), mail.receive(bo), tasks.claim(bo)) == ([], None, None)


def test_a_message_in_two_folders_is_damage(fam):
    path = foreign_message(fam)
    foreign_message(fam, "cur")
    why = f"bo/new/{path.name}: it is a duplicate of the one in bo/cur/. Nothing was deleted."
    assert [finding.why for finding in trouble(fam)] == [
        why,
        "bo has 1 unread message. Nobody is listening: bo is not running.",
    ]


def test_a_message_outside_the_state_folders_is_damage(fam):
    path = foreign_message(fam, "")
    assert [(f.kind, f.id, f.actor) for f in trouble(fam)] == [("damaged", f"bo/{path.name}", "bo")]


def test_a_roster_name_that_nobody_can_have_is_damage(fam, repo):
    write_manifest(fam.root, ["ada, bo", "cy"], repo)
    why = "fam.toml: its roster has 'ada, bo', which no agent can be called. Nothing was deleted."
    assert [finding.why for finding in trouble(fam)] == [why]


def test_a_fam_whose_folder_is_gone_is_not_all_clear(fam):
    shutil.rmtree(fam.root)
    assert [finding.kind for finding in trouble(fam)] == ["damaged"]
    assert not fam.root.exists()


def test_one_observer_keeps_up_with_changes(fam, ada, bo):
    observer = Observer(fam)
    assert observer.snapshot().mailbox("bo").unread == ()
    sent = mail.send(ada, "bo", {})
    assert [message.id for message in observer.snapshot().mailbox("bo").unread] == [sent.id]
    mail.receive(bo)
    mailbox = observer.snapshot().mailbox("bo")
    assert (mailbox.unread, [held.message.id for held in mailbox.reservations]) == ((), [sent.id])


def test_looking_at_an_empty_fam_creates_nothing(fam):
    before = contents(fam.root)
    assert (trouble(fam), mail.peek(fam, "bo"), tasks.leases(fam)) == ([], None, [])
    assert contents(fam.root) == before
