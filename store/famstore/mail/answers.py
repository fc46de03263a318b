"""The operator's answers to questions about a task. Its reviewers, and tasks that build on it, get them too."""

from contextlib import suppress
from pathlib import Path

from famstore.disk import files, jsonl
from famstore.errors import Refused
from famstore.fam import records
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR
from famstore.mail.message import Message, show

QUESTION = "task:question"


def _path(fam: Fam, task_id: str) -> Path:
    return files.inside(fam.own, "answers", f"{task_id}.jsonl")


def question(fam: Fam, message_id: str) -> Message | None:
    with suppress(Refused):
        asked = show(fam, f"{message_id}@{OPERATOR}")
        return (
            asked if asked.type == QUESTION and records.is_own_id(str(asked.payload.get("task_id"))) else None
        )
    return None


def keep(fam: Fam, asked: Message, answer: Message) -> None:
    said = {
        "by": asked.sender,
        "text": asked.payload.get("text"),
        "answer": answer.payload.get("text", answer.summary),
    }
    with suppress(Refused):  # it has been delivered all the same
        jsonl.append(_path(fam, asked.payload["task_id"]), said)


def in_words(fam: Fam, task_id: str) -> str:
    found = list(jsonl.newest_first(_path(fam, task_id)))[::-1] if records.is_own_id(task_id) else []
    return "\n".join(
        f"{e.get('by')} asked: {e.get('text')}\nThe operator answered: {e.get('answer')}" for e in found
    )
