"""Last night's plan, worked and reviewed step by step, and put on the train by the real driver."""

from collections.abc import Iterator
from contextlib import contextmanager

from famstore import git, tasks
from famstore.checkouts import train
from famstore.fam.handles import Agent
from famstore.loops import assignments
from famstore.mail import sending
from famstore.pipeline import loading
from famstore.proposals import reviewing
from famstore.proposals.fold import Proposal
from famstore.runs.events import Called, Returned
from famstore.runs.recording import Recorder
from famstore.train.driver import TrainDriver
from famtui.demo import runs
from famtui.demo.night import Night
from famtui.demo.project import commit

_IMPORTER = "def parse(line):\n{}    return line.split({!r})\n"
_EMPTY_ROWS = "    if not line.strip():\n        raise ValueError('empty row')\n"
_WORK = {  # by label: its author, its reviewer, and the file that it writes
    "1": (
        "ada",
        "bo",
        "src/tokens.py",
        "TTL = 900\n\n\ndef rotate(token):\n    return sign(token.user, TTL)\n",
    ),
    "2": (
        "cy",
        "dee",
        "src/login.py",
        "from tokens import rotate\n\n\ndef login(token):\n    return rotate(token)\n",
    ),
    "3": ("dee", "cy", "docs/tokens.md", "# Tokens\n\nA token lasts 15 minutes, and rotates on use.\n"),
    "4": ("bo", "ada", "src/parser.py", _IMPORTER.format(_EMPTY_ROWS, ",")),
    "5": ("cy", "bo", "src/parser.py", _IMPORTER.format("", ";")),
    "6": ("ada", "dee", "docs/2.4.md", "# 2.4\n\nLogin refreshes tokens. See [tokens](tokens.md).\n"),
}


class _Work:
    def __init__(self, night: Night) -> None:
        self._night, self._driver = night, TrainDriver(night.operator)
        assert night.fam.checkout
        self.ids = loading.post(night.operator, loading.read(night.fam, night.fam.checkout.top / "PLAN.md"))

    @contextmanager
    def _run(
        self, agent: Agent, topic: str, ask: dict[str, object], said: str, minutes: int
    ) -> Iterator[Recorder]:
        notice = sending.dispatch(agent, [agent.name], [], f"{topic}:{sending.NOTICE}", ask, {})
        self._night.read_all(agent)
        run = runs.begin(agent, notice, top=self._night.worktree(agent.name))
        self._night.later(minutes)
        yield run
        runs.end(run, said, 23 * minutes)

    def _catch_up(self, author: str) -> None:
        git.run(
            self._night.worktree(author),
            "reset",
            "-q",
            "--hard",
            train.read(self._night.fam).commit or "main",
        )

    def _commit(self, author: str, file: str, text: str, message: str) -> None:
        commit(self._night.worktree(author), {file: text}, message, self._night.fam.clock())

    def propose(self, label: str) -> Proposal:
        night, (author, _, file, text) = self._night, _WORK[label]
        agent, task = night.agents[author], tasks.find(night.fam, self.ids[label])
        ask = assignments.offer(task, False)
        tasks.claim(agent, task.id, ttl=3600)
        self._catch_up(author)
        with self._run(
            agent, "task", ask, "It is proposed, and the tests pass.", len(task.summary) // 2
        ) as run:
            for event in runs.work_on(file):
                run.take(event)
            self._commit(author, file, text, task.summary)
            proposal = reviewing.submit(agent, "HEAD", task.summary)
            tasks.complete(agent, task.id)
        return proposal

    def review(self, label: str, proposal: Proposal) -> None:
        night = self._night
        reviewer = night.agents[_WORK[label][1]]
        with self._run(
            reviewer, "proposal", assignments.review(night.fam, proposal, reviewer.name, True), "Approved.", 4
        ) as run:
            run.take(Called("1", "command", "Bash", "sh tests/run.sh"))
            run.take(Returned("1", True, "12 passed"))
            reviewing.approve(reviewer, proposal.id, proposal.commit)
        self._driver.tend()

    def mend(self, proposal: Proposal) -> Proposal:
        self._night.later(6)
        self._catch_up(proposal.author)
        self._commit(proposal.author, "src/parser.py", _IMPORTER.format(_EMPTY_ROWS, ";"), proposal.summary)
        return reviewing.revise(self._night.agents[proposal.author], proposal.id, "HEAD")


def make(night: Night) -> None:
    """1, 2, 3 and 6 are a diamond. 5 conflicts with 4, and goes back once. fay is still at 7, which 8 waits for."""
    night.at(14)
    work = _Work(night)
    for step in ("145", "23", "6"):
        for label, proposal in [(label, work.propose(label)) for label in step]:
            work.review(label, proposal)
            if label == "5":
                work.review(label, work.mend(proposal))
    for name in night.agents:
        git.run(night.worktree(name), "reset", "-q", "--hard", "main")
    night.read_all()
    night.at(0.02)
    tasks.claim(night.fay, work.ids["7"], ttl=1800)
