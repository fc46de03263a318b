"""The part of a snapshot that says what waits for what, and how far the plan has got."""

from functools import partial

from famstore.checkouts import train
from famstore.disk import files
from famstore.disk.folders import Records
from famstore.disk.locks import LockTable
from famstore.fam.handles import Fam
from famstore.oversight.snapshot.state import Board, Progress, Survey
from famstore.plans import offers, record
from famstore.plans.readiness import SENT_BACK, Awaited, Readiness
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.proposals.gate import Around
from famstore.tasks import task, unproposed
from famstore.tasks.batch import plans_folder
from famstore.tasks.task import Task


class Boards:
    """Kept between looks, it works a board out again only when something on it has changed."""

    def __init__(self, fam: Fam) -> None:
        self._fam = fam
        self._reader = logs.Reader(fam)
        self._offers = Records(offers.folder(fam), partial(offers.load, fam))
        self._seen: object = None
        self._board = Board()

    def board(
        self,
        queue: tuple[Task, ...],
        leases: tuple[Task, ...],
        proposals: tuple[Proposal, ...],
        survey: Survey,
        table: LockTable,
    ) -> Board:
        fam = self._fam
        stamps = [
            files.stamp(each) for each in (train.path(fam), task.folder(fam, task.DONE), plans_folder(fam))
        ]
        made, is_tended = self._offers.refresh(), train.is_tended(fam, table)
        seen = (
            queue,
            [one.id for one in leases],
            proposals,
            survey.prospects,
            made,
            is_tended,
            stamps,
            unproposed.ids(fam),
        )
        if seen != self._seen or files.is_fresh(train.path(fam)):
            known = {one.id: one for one in (*queue, *leases)}
            readiness = Readiness(fam, self._reader, known, lambda one: survey.prospects.get(one.commit))
            held = (self._reader.get(other) for one in proposals for other in one.revision.holds)
            others = {one.id: one for one in (*held, *proposals) if one}
            waits = {
                one.id: tuple(awaited) for one in queue if one.after and (awaited := readiness.awaited(one))
            }
            around = Around(others, train.read(fam))
            self._seen, self._board = (
                seen,
                Board(around, is_tended, waits, dict(made), self._progress(readiness)),
            )
        return self._board

    def _progress(self, readiness: Readiness) -> Progress | None:
        if not (name := record.latest_name(self._fam)) or not (plan := record.load(self._fam, name)):
            return None
        found = [one for one in map(readiness.find, plan.ids) if one and not one.is_cancelled]
        done = [one for one in found if readiness.is_done(one)]
        stages = (
            (one, readiness.stage(one))
            for one in found
            if one.status == task.DONE and not readiness.is_done(one)
        )
        lost = (
            Awaited(one.id, f"{one.label} {one.summary}", stage, one.owner)
            for one, stage in stages
            if stage != SENT_BACK
        )
        moved_at = max((one.completed_at for one in done), default=plan.loaded_at)
        return Progress(plan.file, len(done), len(found), moved_at, tuple(lost))
