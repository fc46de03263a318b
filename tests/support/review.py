"""Commits, settings and proposals that the review tests start from."""

import json
from contextlib import closing
from pathlib import Path

from famstore.checkouts import train
from famstore.execution import NO_UI
from famstore.fam import settings
from famstore.oversight.actions.outcomes import Preview
from famstore.oversight.reading.reading import Reading
from famstore.pipeline import change_of
from famstore.proposals import logs, reviewing
from support.fams import git
from support.stories import put, stored, trouble

_LANDED = "--format=%P|%(trailers:key=Reviewed-commit,valueonly)"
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


def last_landed(repo):
    """The reviewed commit that HEAD stands for. HEAD is no merge."""
    parents, named = git(repo, "log", "-1", "--no-show-signature", "--encoding=UTF-8", _LANDED).split("|")
    assert len(parents.split()) == 1
    return git(repo, "rev-parse", named.strip())


def aboard(fam):
    return [car.proposal for car in train.read(fam).cars]


def done(outcome):
    """Say yes to each preview, and run what follows, as a front end does."""
    while isinstance(outcome, Preview):
        outcome = outcome.proceed()
    return outcome.followed_by(outcome.afterwards(NO_UI)) if outcome.afterwards else outcome


def from_the_train(tree):
    """Start afresh, as a loop's worktree does."""
    git(tree, "reset", "-q", "--hard", "fam/train" if git(tree, "branch", "--list", "fam/train") else "main")
    return tree


def runs():
    """The lines that checks or hooks have added to ~/runs."""
    return path.read_text().splitlines() if (path := Path.home() / "runs").exists() else []
