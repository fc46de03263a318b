import pytest

from famstore import Refused, sessions
from famstore.oversight.actions import archiving
from famstore.sessions.log import DamagedLine
from famstore.sessions.session import Follower, load
from support.fams import MORNING, contents
from support.stories import finished_session, put, read_all, trouble


def bodies(fam, **filters):
    return [entry.body for entry in sessions.read(fam, "auth", **filters)]


def test_entries_after_a_very_long_one_are_read(fam, ada):
    written = ["first", "x" * 70_000, "third\u2028still third"]
    sessions.start(ada, "auth")
    for body in written:
        sessions.append(ada, "auth", body)
    assert bodies(fam) == written


def test_an_append_after_half_a_line_is_whole_and_the_half_is_damage(fam, ada, bo, cy):
    sessions.start(ada, "auth", opening="first")
    log = fam.root / "sessions/auth/session.jsonl"
    put(log, log.read_bytes() + b'{"actor": "cy", "bo')
    sessions.append(bo, "auth", "after the crash")
    assert bodies(fam) == ["first", "after the crash"]
    assert [line.line for line in load(fam, "auth").damaged_lines] == [2]
    read_all(ada, bo, cy)
    assert [(f.kind, f.id) for f in trouble(fam)] == [("damaged", "sessions/auth/session.jsonl")]


def test_an_archived_session_refuses_entries(fam, ada, bo, operator):
    finished_session(ada, bo)
    archiving.archive(operator, ["auth"]).proceed()
    before = contents(fam.root)
    with pytest.raises(Refused, match="Session auth is archived"):
        sessions.append(bo, "auth", "One more thing")
    assert contents(fam.root) == before


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
        lambda data: data.rstrip(),
    ],
    ids=["bom", "crlf", "blank lines", "no last newline"],
)
def test_a_log_saved_by_an_editor_reads_the_same_and_takes_entries(fam, ada, bo, saved):
    log = finished_session(ada, bo) / "session.jsonl"
    clean = load(fam, "auth").items
    put(log, saved(log.read_bytes()))
    assert load(fam, "auth").items == clean
    added = sessions.append(bo, "auth", "More")
    assert load(fam, "auth").items == (*clean, added)


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("## CLOSEOUT: done", "closeout"),
        ("\nMy CLOSEOUT", "closeout"),
        ("closeout soon", "note"),
        ("CLOSEOUTS", "note"),
        ("Later:\nCLOSEOUT", "note"),
        pytest.param(" " * 500_000 + "a\nCLOSEOUT", "note", id="padded"),
    ],
)
def test_a_closeout_is_known_by_its_first_line(ada, body, kind):
    sessions.start(ada, "auth")
    assert sessions.append(ada, "auth", body).kind == kind


def test_reading_selects_by_author_time_and_number(fam, ada, bo, clock):
    sessions.start(ada, "auth", opening="one")
    clock.advance(1)
    sessions.append(bo, "auth", "two")
    sessions.append(ada, "auth", "three")
    assert bodies(fam, author="ada") == ["one", "three"]
    assert bodies(fam, since_ts=MORNING) == ["two", "three"]
    assert bodies(fam, limit=1) == ["three"]


def test_a_handoff_needs_all_three_parts(ada):
    sessions.start(ada, "auth")
    with pytest.raises(Refused, match="The handoff has no context"):
        sessions.append(ada, "auth", "Yours", handoff=sessions.Handoff("Test it", " ", "A report"))


@pytest.mark.parametrize(
    ("slug", "why"), [("auth", "exists"), ("Auth", "only in case"), ("../x", "not a valid")]
)
def test_a_new_session_needs_a_name_of_its_own(ada, slug, why):
    sessions.start(ada, "auth")
    with pytest.raises(Refused, match=why):
        sessions.start(ada, slug)


def test_a_follower_sees_a_log_cut_short_and_a_line_being_finished(fam, ada, bo):
    log = finished_session(ada, bo) / "session.jsonl"
    whole, follower = log.read_bytes(), Follower(fam, "auth")
    clean = follower.read().items
    put(log, whole[:-9])
    assert follower.read().items[:2] == clean[:2]
    assert isinstance(follower.read().items[2], DamagedLine)
    put(log, whole)
    assert follower.read().items == clean
