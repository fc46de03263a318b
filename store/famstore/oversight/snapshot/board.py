"""The part of a snapshot that has the pipeline: where each live task stands, and how far the plan has got."""

from functools import partial
from itertools import chain

from famstore.checkouts import train
from famstore.disk import files
from famstore.disk.folders import Records
from famstore.disk.locks import LockTable
from famstore.fam.handles import Fam
from famstore.fam.settings import Settings
from famstore.oversight.snapshot.state import Board, Progress, Survey
from famstore.pipeline import FINISHED, LOST, GateContext, Pipeline, Stage, progress
from famstore.plans import offers, record
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.tasks import task, unproposed
from famstore.tasks.batch import plans_folder


class Boards:
    """Kept between looks, it works a board out again only when something on it has changed."""

    def __init__(self, fam: Fam, reader: logs.Reader) -> None:
        self._fam, self._reader = fam, reader
        self._offers = Records(offers.folder(fam), partial(offers.load, fam))
        self._seen: object = None
        self._board = Board()

    def board(
        self,
        queue: tuple[task.Task, ...],
        leases: tuple[task.Task, ...],
        proposals: tuple[Proposal, ...],
        chosen: Settings,
        survey: Survey,
        table: LockTable,
    ) -> Board:
        fam, now = self._fam, self._fam.clock()
        stamps = [
            files.stamp(each) for each in (train.path(fam), task.folder(fam, task.DONE), plans_folder(fam))
        ]
        made, is_tended = self._offers.refresh(), train.is_tended(fam, table)
        held, overdue = [one.id for one in leases], [one.deadline <= now for one in proposals]
        seen = (
            queue,
            held,
            proposals,
            overdue,
            chosen,
            survey.mergeability,
            made,
            is_tended,
            stamps,
            unproposed.ids(fam),
        )
        if seen == self._seen and not files.is_fresh(train.path(fam)):
            return self._board
        others, lacking = self._reader.with_their_needs(proposals)
        context = GateContext(chosen, now, others, lacking, train.read(fam), is_tended, survey.mergeability)
        pipeline = Pipeline(fam, self._reader, (*queue, *leases), context)
        plan = record.latest(fam)
        queued, ids = tuple(map(pipeline.task, queue)), plan.ids if plan else ()
        known = {each.task.id: each for each in queued}
        others_in_it = pipeline.tasks(each for each in ids if each not in known)
        every = known | {each.task.id: each for each in others_in_it}
        planned = [every[each] for each in dict.fromkeys(ids) if each in every]
        needed = [each.task.id for each in others_in_it if each.stage not in FINISHED]
        needed += (awaited := dict.fromkeys(chain(*{each.awaited.ids for each in queued})))
        found = pipeline.tasks(
            [*(each for one in proposals for each in one.tasks), *(n for n in needed if n not in known)]
        )
        completed = tuple(
            each for each in found if each.task.status == task.DONE and each.stage is not Stage.CANCELLED
        )
        moved_at = max((each.task.completed_at for each in planned if each.stage in FINISHED), default=0)
        is_over = all(each.stage in (*FINISHED, *LOST, Stage.NOT_PROPOSED) for each in planned)
        own, live = {each.task.id for each in planned}, (*queue, *leases, *(each.task for each in completed))
        added = len({one.id for one in live if one.added_by} - own) if plan else 0
        so_far = (
            None
            if not plan
            else Progress(
                plan.file, *progress(planned), moved_at or plan.loaded_at, is_over, added, plan.added_by
            )
        )
        self._seen, self._board = (
            seen,
            Board(
                others,
                lacking,
                context.train,
                is_tended,
                dict(made),
                queued,
                completed,
                so_far,
                frozenset(awaited),
                tuple(planned),
                *((plan.title, plan.loaded_at) if plan else ("", 0)),
            ),
        )
        return self._board
