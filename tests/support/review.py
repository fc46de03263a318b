"""Commits, settings and proposals that the review tests start from."""

import json
from contextlib import closing

from famstore.fam import settings
from famstore.oversight.reading.reading import Reading
from famstore.pipeline import change_of
from famstore.proposals import logs, reviewing
from support.fams import git
from support.stories import put, stored, trouble

PAGING = {"src/paging.py": "SIZE = 50\nFIRST = 1\n"}


def commit(top, files, message="Work"):
    for name, text in files.items():
        put(top / name, text)
    git(top, "add", "--force", "--", *files)
    git(top, "commit", "-qm", message)
    return git(top, "rev-parse", "HEAD")


def configure(fam, *commands, more=""):
    put(settings.path(fam), f"[profiles.default]\ncommands = {json.dumps(commands)}\n{more}\n")


def proposed(author, tree, files=PAGING, **terms):
    """A new commit in `tree`, put up for bo's review a minute ago."""
    made = reviewing.submit(author, commit(tree, files), "Page the list", **({"reviewers": "bo"} | terms))
    author.fam.clock.advance(60)
    return made


def approved(author, reviewer, tree, files=PAGING, **terms):
    made = proposed(author, tree, files, **terms)
    return reviewing.approve(reviewer, made.id, made.commit)


def gate_of(fam, proposal):
    return change_of(fam, logs.find(fam, proposal.id))


def steps(fam, proposal):
    """Every line of its log, including any that the fold would ignore."""
    return [event.event for event in logs.ledger(fam, proposal.id).events()]


def findings(fam):
    """Without the rows about notices that nobody in a test is there to read."""
    return [finding for finding in trouble(fam) if finding.kind not in ("nobody_listening", "unread_backlog")]


def news(fam, actor):
    return [message["payload"]["text"] for message in stored(fam, f"{actor}/new")]


def diff_of(fam, change, **options):
    """Each file's lines, as `NUMBER KIND+TEXT`."""
    with closing(Reading(fam, change, **options)) as reading:
        patches = {one.path: reading.comparison.patch(one) for one in reading.comparison.files}
        return {
            path: [f"{one.number} {one.kind}{one.text}" for one in map(patch.line, range(patch.rows))]
            for path, patch in patches.items()
        }
