"""A repo that `famtui init` has set up, to use through the real executable."""

import json
from pathlib import Path

from famstore.fam.handles import Fam, stand_in_agent
from support.in_process import document
from support.terminal import famtui


def reported(*args, code=0, **options):
    """The document that a command prints with `--json`."""
    done = famtui(*args, "--json", **options)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


class Project:
    """`repo` after `famtui init --agents AGENTS --worktrees`."""

    def __init__(self, repo, agents="ada,bo", **options):
        self.repo = repo
        self.report = document("init", "--agents", agents, "--worktrees", cwd=repo, **options)
        self.root = Path(self.report["root"])
        self.fam = Fam(self.root)
        self.worktrees = {agent["name"]: Path(agent["worktree"]) for agent in self.report["agents"]}

    def run(self, actor, *args, **options):
        """A command on pipes, in that agent's worktree."""
        return famtui(*args, cwd=self.worktrees[actor], **options)

    def json(self, actor, *args, code=0, **options):
        return reported(*args, code=code, cwd=self.worktrees[actor], **options)

    def agent(self, actor):
        """A handle in the test's own process, for setting a scene."""
        return stand_in_agent(self.fam, actor)

    def ids(self, folder):
        """The ids of the records in a folder such as `bo/new`, oldest first."""
        return [path.name[21:-5] for path in sorted((self.root / folder).glob("*.json"))]
