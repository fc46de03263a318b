"""One search over mail, tasks and sessions, and its disposable index."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from famstore import Refused, mail, sessions, tasks
from famstore.disk import locks
from famstore.fam import records
from famstore.index.database import path_of
from famstore.oversight.reports.search import Search
from support.fams import contents
from support.stories import foreign_message, put

MAIL, TASK, ENTRY = "Rotate the token?", "Token docs", "Tokens expire"


@pytest.fixture
def find(fam, ada, bo, cy, clock):
    mail.send(ada, "bo", {"text": MAIL}, type="question")
    clock.advance(3 * 86400)
    tasks.post(bo, {"title": TASK}, suggested_owner="cy")
    clock.advance(60)
    sessions.start(cy, "auth", "ada,cy", ENTRY)
    return lambda text: [hit.summary for hit in Search(fam).find(text)]


def test_words_phrases_and_filters_narrow_it_newest_first(find):
    expected = {
        "TOKEN": [ENTRY, TASK, MAIL],
        "token rota": [MAIL],
        '"the token"': [MAIL],
        '"token the"': [],
        "token from:ada": [MAIL],
        "from:@BO": [TASK],
        "from:ad": [],
        "to:cy": [ENTRY, TASK],
        "type:question": [MAIL],
        "state:unread": [MAIL],
        "state:new": [MAIL],
        "state:open": [TASK],
        "token since:1d": [ENTRY, TASK],
        "since:2026-06-11": [ENTRY, TASK],
        "": [],
    }
    assert {text: find(text) for text in expected} == expected


def test_notices_are_found_only_when_their_type_is_asked_for(find):
    assert find("expire") == [ENTRY]
    assert find("expire type:session:notice") == [f"cy started session auth: {ENTRY}"]


def test_any_text_is_a_query(find):
    nothing = [
        '"',
        "*",
        "(",
        "AND",
        "NEAR(a b)",
        "'; DROP TABLE words",
        "\0",
        "\udc80",
        "from:",
        "since:soon",
    ]
    nothing += ["from:\udc80", "since:9e999", "since:0001-01-01T00:00+23:59 x", "x " * 5000, "_", "\u0301"]
    assert {text: find(text) for text in nothing if find(text)} == {}
    assert [find(text) for text in ('"rotate', "-rotate", "^rotate*", "{rotate}:")] == [[MAIL]] * 4


def test_chinese_japanese_and_accented_text_is_found(fam, ada, find):
    chinese, japanese = "请检查解析器的错误", "パーサーを修正しました"
    mail.send(ada, "bo", {"text": chinese})
    mail.send(ada, "bo", {"text": japanese})
    foreign_message(fam)
    queries = ("解析", "错", "析解", "修正", "パーサー", "ﾊﾟｰｻｰ", "cafe")
    assert list(map(find, queries)) == [[chinese], [chinese], [], *[[japanese]] * 3, ["Café"]]


def test_it_follows_a_message_from_state_to_state_and_writes_nothing_in_the_fam(fam, bo, find):
    assert find("rotate state:unread") == [MAIL]
    mail.ack(bo, mail.receive(bo).id)
    before = contents(fam.root)
    assert (find("rotate state:unread"), find("rotate state:acked")) == ([], [MAIL])
    assert (contents(fam.root), path_of(fam).parent) == (before, Path.home() / ".cache/famtui")


@pytest.mark.parametrize(
    "harm",
    [
        Path.unlink,
        lambda path: put(path, "not a database" * 100),
        lambda path: put(path, path.read_bytes()[:5000]),
        lambda path: put(path, path.read_bytes()[:4096].ljust(path.stat().st_size, b"\xff")),
    ],
    ids=["deleted", "overwritten", "cut short", "scrambled"],
)
def test_a_lost_index_is_rebuilt(fam, find, harm):
    find("rotate")
    harm(path_of(fam))
    assert (find("rotate"), Search(fam).is_built()) == ([MAIL], True)


def test_it_works_without_a_cache_folder(find):
    put(Path.home() / ".cache", "a file in the way")
    assert find("rotate") == [MAIL]


def test_progress_is_reported_while_it_is_built(fam, find):
    steps = []
    Search(fam).update(lambda done, total: steps.append((done, total)))
    assert (steps[0], steps == sorted(steps)) == ((0, 5), True)


def test_a_record_that_is_rewritten_is_found_by_its_new_text(fam, find, cy):
    done = tasks.complete(cy, tasks.claim(cy).id, {"text": "Walrus"})
    assert find("walrus") == [TASK]
    [path] = (fam.root / "tasks/done").glob(f"*{done.id}*")
    put(path.with_suffix(".new"), path.read_text().replace("Walrus", "Wombat")).replace(path)
    log = fam.root / "sessions/auth/session.jsonl"
    put(log, log.read_text().replace("expire", "endure"))
    assert (find("walrus"), find("wombat"), find("endure")) == ([], [TASK], ["Tokens endure"])


def test_a_locked_index_is_busy_and_is_kept(fam, find, ada, monkeypatch):
    find("token")
    mail.send(ada, "bo", {"text": "Walrus"})
    monkeypatch.setattr(locks, "PATIENCE", 0.1)
    with closing(sqlite3.connect(path_of(fam), isolation_level=None)) as other:
        other.executescript("CREATE TABLE witness (x); BEGIN IMMEDIATE")
        with pytest.raises(Refused, match="is busy"):
            find("walrus")
    assert find("walrus") == ["Walrus"]
    with closing(sqlite3.connect(path_of(fam))) as same:
        assert same.execute("SELECT * FROM witness").fetchall() == []


def test_a_long_history_is_indexed_newest_first_and_found_in_order(fam, clock):
    for number in range(2500):
        clock.advance(number % 2)  # pairs share a time
        fields = {
            "id": records.new_id(clock()),
            "from": "ada",
            "ts": clock(),
            "payload": {"text": f"Step part{number}"},
        }
        box = ("bo", "cy")[number % 3 == 0]
        put(fam.root / box / "cur" / records.file_name(fields["id"]), json.dumps(fields))
    search, meanwhile = Search(fam), []

    def numbers(text, **options):
        return sorted(
            int(hit.summary.removeprefix("Step part")) for hit in search.find(text, 3000, **options)
        )

    search.update(lambda done, total: meanwhile.append((done, total, numbers("step", update=False)[:1])))
    assert meanwhile == [(0, 2500, []), (2000, 2500, [500])]
    times = [hit.ts for hit in search.find("step", 3000)]
    assert (len(times), times) == (2500, sorted(times, reverse=True))
    assert numbers("part249") == [249, *range(2490, 2500)]  # few endings, which are spelled out
    assert numbers("part24") == [24, *range(240, 250), *range(2400, 2500)]
    assert numbers("ste part249 to:CY") == [249, 2490, 2493, 2496, 2499]
    assert numbers("since:2s") == list(range(2495, 2500))


def test_a_huge_word_or_a_type_like_a_notices_hides_nothing(fam, ada):
    mail.send(ada, "bo", {"text": "theme" + "я" * 20_000})
    mail.send(ada, "bo", {"text": "The keys leaked"}, type="security:notice")
    assert len(Search(fam).find("the")) == 2


def test_an_acked_message_that_was_edited_in_place_is_indexed_again(fam, ada, bo):
    path = foreign_message(fam, "cur", payload={"text": "hunter2"})
    assert Search(fam).find("hunter2")
    path.write_text(path.read_text().replace("hunter2", "removed"))
    mail.send(ada, "bo", {})
    mail.ack(bo, mail.receive(bo).id)
    assert (len(Search(fam).find("hunter2")), len(Search(fam).find("removed"))) == (0, 1)
