"""Counting a store's records straight from its files, with none of famtui's readers."""

import json
from collections import defaultdict
from contextlib import suppress


def copies(root):
    """For each (message id, mailbox), every (state, record). A file that isn't whole JSON raises."""
    found = defaultdict(list)
    for path in root.glob("*/*/*.json"):
        mailbox, state = path.parts[-3:-1]
        if mailbox not in (".famtui", "tasks", "sessions", "tmp"):
            record = json.loads(path.read_bytes())
            found[record["id"], mailbox].append((state, record))
    return found


def task_files(root):
    """For each task id, every (folder, record)."""
    found = defaultdict(list)
    for path in (root / "tasks").rglob("*.json"):
        record = json.loads(path.read_bytes())
        found[record["id"]].append((str(path.parent.relative_to(root / "tasks")), record))
    return found


def entries(root, slug):
    """The whole lines of a log. A torn one was never reported as written."""
    found, log = [], root / "sessions" / slug / "session.jsonl"
    for line in log.read_bytes().split(b"\n") if log.exists() else []:
        with suppress(ValueError):
            found.append(json.loads(line))
    return found
