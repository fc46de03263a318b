"""The stores that are measured. Large ones are written directly, in the form that famtui gives its files."""

import json
import os
import random
import time
from collections import defaultdict
from pathlib import Path

from bench import evidence, plans, trains
from famstore import git
from famstore.checkouts import train
from famstore.disk import codec
from famstore.disk.codec import Json
from famstore.fam import records, repo, settings
from famstore.fam.handles import Fam, stand_in_operator
from famstore.oversight.actions import landing
from famstore.text import utc
from famtui.demo import project
from famtui.demo.stage import troubled

AGENTS = (*project.AGENTS, *(f"agent{number}" for number in range(30 - len(project.AGENTS))))
LONG_SESSION = "auth-rework"
WORDS = (
    "parser token refresh migration schema wheel release importer cursor limit review branch rebase test flaky "
    "fixture docs config cache index query latency retry queue worker deploy staging rollback the a of in for to"
)
_DAY = 86400


def small(folder: Path) -> Fam:
    with troubled(folder) as (fam, _):
        return _pointed(fam)


def _pointed(fam: Fam) -> Fam:
    """As `init` leaves it, so that commands find it from a worktree."""
    assert fam.checkout
    (fam.checkout.common_dir / repo.POINTER).write_text(f"{fam.root}\n")
    return fam


class Builder:
    def __init__(self, fam: Fam) -> None:
        self.fam = fam
        self.dice = random.Random(1)
        self.now = time.time()
        self._words = WORDS.split()
        self._logs: dict[str, list[bytes]] = defaultdict(list)
        self._made: set[str] = set()

    def text(self, words: int) -> str:
        return " ".join([*self.dice.choices(self._words, k=words), f"ticket{self.dice.randrange(5000)}"])

    def anyone(self) -> str:
        return self.dice.choice(AGENTS)

    def log(self, path: str, event: object) -> None:
        self._logs[path].append(codec.encode(event))

    def times(self, number: int, days_ago: float, until: float = 0) -> list[float]:
        return [self.now - (days_ago - (days_ago - until) * step / number) * _DAY for step in range(number)]

    def put(self, folder: str, name: str, data: bytes, ts: float) -> None:
        if folder not in self._made:
            self._made.add(folder)
            os.makedirs(self.fam.root / folder, exist_ok=True)
        with open(path := f"{self.fam.root}/{folder}/{name}", "wb") as file:
            file.write(data)
        os.utime(path, (ts, ts))

    def record(self, folder: str, ts: float, fields: Json, kind: str, acts: list[tuple[str, str]]) -> None:
        record_id = records.new_id(ts)
        self.put(folder, records.file_name(record_id), records.file_bytes({"id": record_id, **fields}), ts)
        about = {
            "ts": ts,
            "kind": kind,
            "id": record_id,
            "whose": acts[-1][0],
            "summary": fields["payload"]["text"],
        }
        for who, act in acts:
            self.log(utc(ts, ".famtui/journal/%Y-%m-%d.jsonl"), about | {"actor": who, "action": act})

    def message(self, to: str, state: str, ts: float) -> None:
        sender = self.anyone()
        fields = {"from": sender, "to": to, "type": "message", "payload": {"text": self.text(25)}, "ts": ts}
        acts = [(sender, "send"), *([(to, "reserve"), (to, "ack")] if state == "cur" else [])]
        self.record(f"{to}/{state}", ts, fields | {"recipients": [to], "cc": []}, "message", acts)

    def task(self, status: str, owner: str, ts: float) -> None:
        fields: Json = {"type": "task", "payload": {"text": self.text(8)}, "status": status, "created_at": ts}
        if owner:
            fields |= {"owner": owner, "claimed_at": ts, "lease_expires_at": self.now + _DAY}
        folder = f"tasks/{status}/{owner if status == 'claimed' else ''}"
        self.record(
            folder, ts, fields | ({"completed_at": ts} if status == "done" else {}), "task", [("ada", "post")]
        )

    def session(self, slug: str, times: list[float], archived: bool) -> None:
        entries = (
            {"id": records.new_id(ts), "actor": "ada", "ts": ts, "body": self.text(40), "kind": "note"}
            for ts in times
        )
        meta = {
            "slug": slug,
            "participants": ["ada", "bo", "cy"],
            "created_by": "ada",
            "created_at": times[0],
        }
        contents = {
            "meta.json": codec.encode(meta),
            "session.jsonl": b"".join(codec.encode(e) + b"\n" for e in entries),
        }
        for name, data in (contents | ({"ARCHIVED": b""} if archived else {})).items():
            self.put(f"sessions/{slug}", name, data, times[-1])

    def finish(self) -> None:
        for path, lines in self._logs.items():
            self.put(*os.path.split(path), b"\n".join(lines) + b"\n", self.now)
        os.sync()


def large(folder: Path, history: int = 1) -> Fam:
    """30 agents, 10,000 unread, 200 live tasks and 10 open sessions; and a year of history, times `history`."""
    fam = _pointed(project.create(folder, time.time))
    assert fam.checkout
    for name in AGENTS[len(project.AGENTS) :]:
        git.run(fam.checkout.top, "worktree", "add", "-q", "-b", f"agent/{name}", f"../wt-{name}")
    manifest = fam.root / "fam.toml"
    manifest.write_text(manifest.read_text().replace(json.dumps(project.AGENTS), json.dumps(AGENTS)))
    build, days = Builder(fam), 365 * history
    for state, times in (
        ("cur", build.times(100_000 * history, days, 0.5)),
        ("new", build.times(10_000, 0.5)),
    ):
        for number, ts in enumerate(times):
            build.message(AGENTS[number % len(AGENTS)], state, ts)
    for ts in build.times(5000 * history - 200, days, 0.1):
        build.task("done", build.anyone(), ts)
    for number, ts in enumerate(build.times(200, 0.1)):
        build.task(*(("claimed", AGENTS[number]) if number < len(AGENTS) else ("open", "")), ts)
    for number, days_ago in enumerate(range(days, 2, -1)[: 200 * history - 10]):
        build.session(f"old-{number}", build.times(20, days_ago, days_ago - 1), archived=True)
    for number in range(9):
        build.session(f"open-{number}", build.times(20, 0.5), archived=False)
    build.session(LONG_SESSION, build.times(10_000, 30), archived=False)
    evidence.add(build, history)
    build.finish()
    return fam


def planned(folder: Path) -> Fam:
    """Large, with a plan of 2,000 tasks and a train of 100 changes."""
    build = Builder(fam := large(folder))
    assert fam.checkout
    plans.load_plan(fam, [f"{n}. {build.text(5)}" + f" (after {n // 3})" * (n > 8) for n in range(1, 2001)])
    for name, value in (("user.name", "b"), ("user.email", "b@b")):
        git.run(fam.checkout.top, "config", name, value)
    trains.approve(fam, [f"change{number}" for number in range(100)])
    landing.run(stand_in_operator(fam))
    assert len(train.read(fam).cars) == 100
    return fam


def plain(folder: Path, sessions: int = 0, contract_files: int = 0) -> Fam:
    """Nothing but its agents, that many open sessions, and that many closed contracts in Markdown files."""
    folder.mkdir()
    build = Builder(_pointed(project.create(folder, time.time)))
    for number in range(sessions):
        build.session(f"open-{number}", build.times(20, 0.5), archived=False)
    for number, ts in enumerate(build.times(contract_files, 365)):
        terms = f"id: c{number}, giver: bo, receiver: ada, deadline: {utc(ts, '%Y-%m-%d')}, status: consumed"
        text = f"---\ncontract: {{{terms}, deliverable: {build.text(10)}}}\n---\n{build.text(60)}\n"
        build.put("../handoffs", f"{number}.md", text.encode(), ts)
    with open(settings.path(build.fam), "a") as chosen:
        chosen.write(f'\n[contracts]\nfolders = ["{folder}/handoffs"]\n' * bool(contract_files))
    build.finish()
    return build.fam


def deep_mailbox(root: Path) -> Fam:
    """10,000 unread, all in bo's mailbox."""
    root.mkdir()
    build = Builder(Fam(root))
    for ts in build.times(10_000, 0.5):
        build.message("bo", "new", ts)
    build.finish()
    return build.fam
