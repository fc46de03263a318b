"""A fam whose repo is on a forge, and the steps that its tests share."""

import json
import threading
from pathlib import Path

from famstore.checkouts import train
from famstore.fam import settings
from famstore.fam.handles import stand_in_operator
from famstore.forge import record
from famstore.oversight.actions import landing, pushing
from famstore.oversight.courier import Courier
from famstore.proposals import logs, reviewing
from support.fams import git
from support.in_process import document
from support.review import commit, done
from support.stories import put, stored, trouble


class Team:
    def __init__(self, project, forge, monkeypatch):
        self.project, self.fam, self.repo, self.forge = project, project.fam, project.repo, forge
        self.operator = stand_in_operator(project.fam)
        git(self.repo, "remote", "add", "origin", forge.url)
        monkeypatch.setenv(forge.variable, forge.token)
        self.configure(forge.settings)

    def configure(self, text):
        put(path := settings.path(self.fam), f"{path.read_text()}\n{text}\n")

    def jobs(self, **jobs):
        put(Path.home() / "jobs.json", json.dumps(jobs))

    def command(self, *args, code=0):
        return document(*args, cwd=self.repo, operator=True, code=code)

    def board(self, author, title, files, message="Work"):
        """An approved change, made on the train as it is, and then put on that."""
        tree, state = self.project.worktrees[author], train.read(self.fam)
        git(tree, "reset", "-q", "--hard", state.commit or "main")
        commit(tree, files, message)
        return self._approved(reviewing.submit(self.project.agent(author), "HEAD", title))

    def revise(self, one, files):
        tree = self.project.worktrees[one.author]
        git(tree, "reset", "-q", "--hard", one.commit)
        commit(tree, files)
        return self._approved(reviewing.revise(self.project.agent(one.author), one.id, "HEAD"))

    def _approved(self, one):
        reviewing.approve(self.project.agent(one.reviewers[0]), one.id, one.commit)
        landing.run(self.operator)
        return self.now(one)

    def now(self, one):
        return logs.find(self.fam, one.id)

    def push(self):
        done(pushing.push(self.operator))
        return self.pull

    def ask(self):
        """One turn of the poller."""
        Courier(self.operator, threading.Event()).ask()
        return self.pull

    @property
    def pull(self):
        return record.read(self.fam)

    def rows(self):
        quiet = ("nobody_listening", "unread_backlog", "file_overlap")
        return [each for each in trouble(self.fam, git=True) if each.kind not in quiet]

    def kinds(self):
        return sorted(each.kind for each in self.rows())

    def asked_of(self, actor):
        """The payloads of its unread mail that would wake it for something said on the forge."""
        found = (each["payload"] for each in stored(self.fam, f"{actor}/new"))
        return [each for each in found if each.get("asks") and "pull request" in each["text"]]

    def clone(self, who, branch):
        top = Path.home() / f"clone-{who}"
        if not top.exists():
            git(Path.home(), "clone", "-q", self.forge.url_for(who), top)
            git(top, "config", "user.name", who.capitalize())
        git(top, "fetch", "-q")
        git(top, "checkout", "-qB", branch, f"origin/{branch}")
        return top

    def commit_there(self, who, branch, files, message="By hand"):
        made = commit(top := self.clone(who, branch), files, message)
        git(top, "push", "-q", "origin", branch)
        return made

    def file_there(self, branch, path):
        return (self.clone("boss", branch) / path).read_text()
