"""The good morning: a shop's plan, worked through the night and ready to land, with the next plan waiting."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from famstore import git, mail, tasks
from famstore.checkouts import train
from famstore.disk.codec import Json
from famstore.fam.handles import Agent, Clock, Fam
from famstore.loops import assignments
from famstore.loops import night as nights
from famstore.loops.assignments import Assignment
from famstore.mail import sending
from famstore.oversight.actions import landing
from famstore.pipeline import loading
from famstore.proposals import logs, reviewing
from famstore.proposals.fold import Proposal
from famstore.runs.events import Called, Returned
from famstore.runs.recording import Recorder
from famtui.demo import project, runs
from famtui.demo.night import Night

CREW = ("ada", "bo", "cy", "dee")
CAP, _HOURS_AGO = 40.0, 9.7
_FILES = {
    "README.md": "# shop\n\nOrders, products and accounts.\n",
    ".gitignore": "PLAN.md\n",
    "shop/orders.py": "def list_orders(user):\n    return db.orders(user)\n",
    "tests/run.sh": 'for each in tests/test_*.sh; do sh "$each" || exit 1; done\necho passed\n',
    "tests/test_orders.sh": "grep -q list_orders shop/orders.py\n",
}
_NEXT = """\
# Release 2.5

1. Refund a cancelled order
2. Compute sales tax
3. Add gift cards
4. Email a refund receipt (after 1)
5. Show tax on the invoice (after 2)
"""


class Job(NamedTuple):
    title: str
    author: str
    reviewer: str
    minutes: int
    module: str
    body: str
    after: str = ""
    note: str = ""
    has_a_test: bool = True


# fmt: off
JOBS = (
    Job("Add paging to the order list", "ada", "bo", 62, "paging",
        "(orders, cursor=None, size=50):\n    start = orders.index_of(cursor) if cursor else 0\n"
        "    page = orders[start : start + size]\n    return page, page[-1].id if len(page) == size else None",
        note="Pages by cursor, 50 orders at a time. The old ?page= still works."),
    Job("Add refresh tokens", "bo", "cy", 41, "tokens",
        "(token):\n    store.revoke(token.id)\n    return sign(token.user, ttl=900)",
        note="A token lasts 15 minutes, and rotates on use."),
    Job("Rate-limit the search endpoint", "cy", "dee", 33, "limits",
        "(key, now):\n    bucket = buckets.of(key, per_minute=600)\n    return bucket.take(now)"),
    Job("Cache product thumbnails", "dee", "ada", 52, "thumbnails",
        "(product):\n    return cache.get_or_make(product.id, lambda: resize(product.image, 160))"),
    Job("Export orders as CSV", "ada", "dee", 47, "export",
        "(orders):\n    return csv.dumps(order.as_row() for order in orders)", "1", has_a_test=False),
    Job("Refresh a token at login", "cy", "ada", 58, "login",
        "(request):\n    return tokens(request.cookies['refresh'])", "2"),
    Job("Show stock on the product page", "dee", "bo", 29, "stock",
        "(product):\n    left = warehouse.count(product.id)\n    return left if left < 10 else 'In stock'", "4"),
    Job("Email a receipt after checkout", "bo", "cy", 44, "receipts",
        "(order):\n    outbox.send(order.email, render('receipt', order))", "5, 6"),
)
# fmt: on


class Shift:
    """Does a plan's jobs as loops would have, each agent on its own clock."""

    def __init__(self, night: Night, title: str, jobs: tuple[Job, ...]) -> None:
        assert night.fam.checkout
        self.night, self._jobs, self.plan = night, jobs, night.fam.checkout.top / "PLAN.md"
        lines = (
            f"{n}. {job.title}" + f" (after {job.after})" * bool(job.after) for n, job in enumerate(jobs, 1)
        )
        self.plan.write_text("\n".join([f"# {title}", "", *lines, ""]))
        night.at(_HOURS_AGO)
        self._ids = loading.post(night.operator, loading.read(night.fam, self.plan))
        self._began, self._free = night.fam.clock(), dict.fromkeys(CREW, 1.0)

    @contextmanager
    def run(
        self, agent: Agent, ask: Json, work: Assignment, minutes: int, not_before: float = 0
    ) -> Iterator[Recorder]:
        night, start = self.night, max(self._free[agent.name], not_before) + 1
        night.at(_HOURS_AGO - start / 60)
        topic = "proposal" if work.proposal else "task"
        notice = sending.dispatch(agent, [agent.name], [], f"{topic}:{sending.NOTICE}", ask, {})
        night.read_all(agent)
        run = runs.begin(agent, notice, top=night.worktree(agent.name), charge=work.charge)
        if work.task:
            tasks.claim(agent, work.task.id, ttl=6 * 3600)
        night.later(minutes)
        yield run
        runs.end(
            run, "Approved." if work.is_a_review else "It is proposed, and the tests pass.", 28 * minutes
        )
        self._free[agent.name] = start + minutes

    def task(self, number: int) -> tasks.Task:
        return tasks.find(self.night.fam, self._ids[str(number)])

    def write(self, job: Job, more: str = "") -> None:
        file = f"shop/{job.module}.py"
        test = (
            {f"tests/test_{job.module}.sh": f"grep -q 'def {job.module}' {file}\n"} if job.has_a_test else {}
        )
        files = {file: f"def {job.module}{job.body}\n{more}"} | test
        project.commit(self.night.worktree(job.author), files, job.title, self.night.fam.clock())

    def propose(self, number: int) -> Proposal:
        job, task, night = self._jobs[number - 1], self.task(number), self.night
        git.run(night.worktree(job.author), "reset", "-q", "--hard", train.read(night.fam).commit or "main")
        with self.run(
            agent := night.agents[job.author], assignments.offer(task, False), Assignment(task), job.minutes
        ) as run:
            for event in runs.work_on(f"shop/{job.module}.py"):
                run.take(event)
            self.write(job)
            proposal = reviewing.submit(agent, "HEAD", job.title)
            tasks.complete(agent, task.id, job.note or None)
        return proposal

    def review(self, job: Job, proposal: Proposal, objection: str = "") -> None:
        agent, fam = self.night.agents[job.reviewer], self.night.fam
        ask, work = (
            assignments.review(fam, proposal, agent.name, True),
            Assignment(None, logs.find(fam, proposal.id), True),
        )
        with self.run(agent, ask, work, 9, (proposal.revision.ts - self._began) / 60) as run:
            run.take(Called("1", "command", "Bash", "sh tests/run.sh"))
            run.take(Returned("1", True, "passed"))
            if objection:
                reviewing.critique(
                    agent,
                    proposal.id,
                    objection,
                    at=f"shop/{job.module}.py:2",
                    commit=proposal.commit,
                    severity="blocking",
                )
            else:
                reviewing.approve(agent, proposal.id, proposal.commit)

    def board(self, *numbers: int) -> None:
        for number, proposal in [(number, self.propose(number)) for number in numbers]:
            self.review(self._jobs[number - 1], proposal)
        self._free = {name: max(minute, max(self._free.values()) - 12) for name, minute in self._free.items()}
        self.night.at(_HOURS_AGO - max(self._free.values()) / 60)
        with self.night.standing_still():
            landing.run(self.night.operator)

    def end(self, ending: str, cap: float = CAP) -> None:
        night, last = self.night, max(self._free.values()) / 60
        night.at(1.7 if ending == nights.TIME else _HOURS_AGO - last)
        night.read_all()
        for name in CREW:
            git.run(night.worktree(name), "reset", "-q", "--hard", "main")
        nights.write(night.fam, nights.Night(self._began, CREW, None, cap, night.fam.clock(), ending))
        nights.remember(night.fam, nights.Evening(until="7am", max_spend=cap))


def create(folder: Path, clock: Clock) -> Fam:
    return project.create(folder, clock, "shop", _FILES, CREW)


def leave_a_message_stuck(night: Night) -> None:
    night.at(5.3)
    stuck = mail.send(night.cy, "ada", {"text": "Is the cursor stable while orders are being added?"})
    mail.delivery.reserve(night.ada, lambda unread: unread.id == stuck.id, "server")


def make(night: Night) -> None:
    """With the console's first job in it too: a stuck message, a session to close, and a question."""
    night.auth_rework()
    shift = Shift(night, "Release 2.4", JOBS)
    for numbers in ((1, 2, 3, 4), (5, 6, 7), (8,)):
        shift.board(*numbers)
    shift.end(nights.TIME)
    leave_a_message_stuck(night)
    night.at(4.9)
    mail.send(
        night.bo, "operator", {"text": "Should receipts go out in the buyer's language?"}, type="question"
    )
    shift.plan.write_text(_NEXT)
