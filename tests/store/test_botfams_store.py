"""The morning after a night of botfam: a store with only its files, and none of famtui's."""

import json

from famstore.fam.handles import Fam
from support.fams import MORNING, contents, write_manifest
from support.stories import put, trouble

NIGHT = MORNING - 7200


def record(root, folder, digit, **fields):
    name = f"{int(NIGHT) * 10**9:020d}-{digit * 32}.json"
    put(
        root / folder / name, json.dumps({"id": digit * 32, "payload": {"text": "Hello"}, **fields}, indent=2)
    )


def message(root, folder, digit, **fields):
    record(
        root, folder, digit, type="message", ts=NIGHT, to=folder.split("/")[0], **{"from": "agy"}, **fields
    )


def lease(root, owner, digit, until):
    times = {"created_at": NIGHT, "claimed_at": NIGHT, "lease_expires_at": until}
    record(root, f"tasks/claimed/{owner}", digit, type="task", status="claimed", owner=owner, **times)


def session(root, slug, *bodies):
    meta = {"slug": slug, "participants": ["agy", "claude"], "created_by": "operator", "created_at": NIGHT}
    entries = (
        {"id": f"{n:032x}", "actor": "agy", "ts": NIGHT, "body": body} for n, body in enumerate(bodies)
    )
    put(root / "sessions" / slug / "meta.json", json.dumps(meta))
    put(root / "sessions" / slug / "session.jsonl", "".join(json.dumps(entry) + "\n" for entry in entries))


def test_each_trouble_is_found_once_and_looking_changes_nothing(tmp_path, clock):
    write_manifest(root := tmp_path / "fam", ["claude", "agy", "codex"], tmp_path / "elsewhere")
    for actor in ("claude", "agy", "codex"):
        put(root / actor / ".lock", "")
    for digit, folder in enumerate(("agy/processing", "claude/processing", "cluade/new", "operator/new")):
        message(root, folder, str(digit))
    message(root, "codex/new", "4")
    message(root, "codex/new", "5")
    message(root, "codex/expired", "6", expires_at=NIGHT + 60)
    message(root, "agy/cur", "7")
    lease(root, "agy", "a", NIGHT + 2)
    lease(root, "claude", "b", MORNING + 86400)
    session(root, "parity", *["A point"] * 6, "CLOSEOUT: we agree")
    for slug in ("bootstrap", "ranking", "smoke", "integration"):
        session(root, slug, "A point")
    put(root / "sessions/integration/ARCHIVED", "")
    before = contents(root)

    found = trouble(Fam(root, clock=clock), git=True)

    assert sorted((finding.kind, finding.id[:9], len(finding.targets)) for finding in found) == [
        ("asks_you", "333333333", 1),
        ("expired_lease", "aaaaaaaaa", 1),
        ("expired_mail", "666666666", 1),
        ("idle_session", "bootstrap", 1),
        ("idle_session", "ranking", 1),
        ("idle_session", "smoke", 1),
        ("orphan_mailbox", "222222222", 1),
        ("ready_to_close", "parity", 1),
        ("stuck_reservation", "000000000", 1),
        ("stuck_reservation", "111111111", 1),
        ("unread_backlog", "444444444", 2),
    ]
    whys = {finding.kind: finding.why for finding in found}
    assert whys["orphan_mailbox"].endswith("The sender may have meant claude.")
    assert whys["unread_backlog"].endswith("Nobody is listening: codex is not running.")
    assert contents(root) == before
