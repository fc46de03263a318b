import json

import pytest

from famstore.proposals import reviewing
from famstore.train import evaluation
from support.false_changes import SHELL, edit
from support.fams import git
from support.review import configure, gate_of
from support.stories import worktree


class Bench:
    """A project on the trunk, and ada's changes to it."""

    def __init__(self, fam, repo, ada, operator):
        self.fam, self.repo, self.ada, self.operator = fam, repo, ada, operator
        self.tree = repo.with_name("wt-ada")

    def start(self, stack=SHELL, *changes, more=""):
        edit(self.repo, stack.files, *changes)
        git(self.repo, "add", "-A")
        git(self.repo, "commit", "-qm", "Start")
        worktree(self.repo, "ada")
        configure(self.fam, stack.command, more=f"junit = {json.dumps(stack.junit)}\n{more}")
        return self

    def commit(self, *changes, message="Work", on="main"):
        git(self.tree, "reset", "-q", "--hard", on)
        edit(self.tree, *changes)
        git(self.tree, "add", "-A", "--force")
        git(self.tree, "commit", "-qm", message)
        return git(self.tree, "rev-parse", "HEAD")

    def propose(self, *changes, title="Work", **more):
        made = reviewing.submit(self.ada, self.commit(*changes, **more), title, reviewers="bo")
        self.fam.clock.advance(60)
        return made

    def evidence(self, *changes):
        """Of a change that passes its checks."""
        made, outcome = evaluation.evaluate(self.operator, self.propose(*changes).id)
        assert outcome.verdict == "passed", outcome
        return gate_of(self.fam, made).evidence


@pytest.fixture
def bench(fam, repo, ada, operator):
    return Bench(fam, repo, ada, operator)
