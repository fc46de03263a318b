"""Trouble with the files: damage, a second root, and what botfam left half moved."""

from collections.abc import Iterator

from famstore.oversight.findings.finding import URGENT, WARNING, Finding, grouped, others
from famstore.oversight.findings.items import DISMISS, RELEASE, SHOW
from famstore.oversight.snapshot.state import Snapshot
from famstore.text import count, one_line


def damaged(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for group in grouped(snapshot.damage, lambda d: f"{d.path.rpartition('/')[0]} {d.cause}").values():
        first = group[0]
        folder, _, name = first.path.rpartition("/")
        several = f"{len(group):,} files in {folder}/" if len(group) > 1 else ""
        path = "The fam" if first.path == "." else first.path
        where = f"Each of {several}" if several else path
        brief = first.cause if first.path == "." else f"{folder}/…{name[20:29]}" if len(name) == 58 else path
        stop = "?" if first.cause.endswith("?") else "."
        yield Finding(
            kind="damaged",
            cause=first.path,
            title="Damaged",
            severity=WARNING,
            actor=first.actor,
            summary=one_line(several or brief),
            since=first.since,
            why=f"{where}: {first.cause.rstrip('.?')}{stop} Nothing was deleted.",
            fixes=(SHOW, DISMISS),
            targets=tuple(group),
        )


def stranded_files(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    if group := snapshot.stranded:
        first = group[0].task
        yield Finding(
            kind="stranded_file",
            cause="tmp",
            title="Stranded task",
            severity=WARNING,
            actor=first.owner,
            summary=first.summary if len(group) == 1 else f"{len(group):,} tasks left in tmp/",
            since=min(stranded.since for stranded in group),
            why="botfam stopped while moving a task, and left it in tmp/, where no agent can claim it.",
            fixes=(RELEASE,),
            targets=group,
            waiting=others((stranded.task.posted_by for stranded in group), ""),
        )


def split_brains(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    for other in snapshot.second_roots:
        mail = f"{count(len(other.stranded), 'message')} stranded in " if other.stranded else ""
        yield Finding(
            kind="split_brain",
            cause=str(other.root),
            title="Second root",
            severity=URGENT,
            actor="",
            summary=mail + one_line(other.root.name),
            since=other.since,
            why="This repo has a second root, and agents who use one never see mail sent in the other.",
            fixes=() if other.is_the_repos else (RELEASE,),
            targets=(other,),
            waiting=others((message.sender for message in other.stranded), ""),
            advice="The repo leads to the other root. Open the console there."
            if other.is_the_repos
            else "Restart whatever still writes there, so that it finds this root.",
        )
