"""The worktree follows the task: before a run, an agent's worktree is set to that run's work and no other."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import moving, placement, provision, set_aside
from famstore.checkouts.placement import Placement
from famstore.checkouts.set_aside import Aside, Contents
from famstore.disk import files, locks
from famstore.errors import Refused
from famstore.execution import CarryOn, UiCallbacks
from famstore.fam import journal, presence, registry, repo, settings
from famstore.fam.handles import Agent
from famstore.loops import by_hand, status
from famstore.loops.assignments import Assignment
from famstore.pipeline import needs, read_context
from famstore.proposals import commit_message, logs
from famstore.proposals.fold import Proposal
from famstore.tasks import task as tasks
from famstore.text import listed, one_line, short
from famstore.train.line import Line, trunk_of

_AS_IT_WAS = "Your worktree is as you left it."


class _Target(NamedTuple):
    placed: Placement
    head: str
    files: str
    words: str = ""
    resumes: Aside | None = None


def _resuming(aside: Aside, actor: str) -> _Target:
    whose = "your" if aside.actor == actor else f"{aside.actor}'s"
    words = f"Your worktree has {whose} earlier work on this: {aside.summary}. Go on from there."
    if aside.under_way:
        words += (
            f" A {aside.under_way} was half done, and has been undone. Its files are kept in {aside.ref}."
        )
    return _Target(aside.placed, aside.head, aside.files, words, aside)


class Worktree:
    """One agent's own. `writer` is the agent whose loop moves it."""

    def __init__(self, writer: Agent, actor: str, own: repo.Checkout, carry_on: CarryOn) -> None:
        self._writer, self._fam, self._actor, self._own, self._carry_on = (
            writer,
            writer.fam,
            actor,
            own,
            carry_on,
        )
        self._before_the_review: tuple[_Target, str] | None = None

    def held_task(self) -> tasks.Task | None:
        held = tasks.readable(self._fam, tasks.CLAIMED, self._actor)
        return max(held, key=lambda one: one.claimed_at, default=None)

    def _placed(self) -> Placement:
        """An agent may have claimed a task by itself since. What it has done is then for that."""
        placed, held = placement.read(self._own), self.held_task()
        if held and held.id != placed.subject and held.claimed_at >= placed.at and not placed.is_passing:
            return replace(placed, subject=held.id, revising="", conflicts=(), at=held.claimed_at)
        return placed

    def _set_aside(self, found: Contents) -> None:
        if aside := found.aside:
            set_aside.keep(self._fam, self._own, aside, found.whole)
            journal.record(self._writer, "shelve", "task", aside.placed.subject, self._actor, aside.summary)

    def _move(self, placed: Placement, found: Contents, target: _Target, branch: str) -> None:
        """A kill at any point leaves a record from which the next move can tell new work from what is safe."""
        own, command = self._own, settings.load(self._fam).worktrees.setup
        self._set_aside(found)
        kept = (found.whole or found.files, found.head, target.files, *placed.kept[:9] * placed.is_passing)
        passing = Placement(
            kept=kept,
            is_passing=True,
            needs_set_up=True,
            made_by_set_up=placed.made_by_set_up,
            start=placed.start,
        )
        placement.write(own, passing)
        moving.move(
            self._fam,
            own,
            target.head,
            target.files,
            branch,
            placed.made_by_set_up,
            tracked=bool(target.placed.conflicts),
        )
        is_stale = placed.needs_set_up or bool(
            found.aside and not placed.at
        )  # that may have been the set-up's
        if command.strip() and not is_stale:
            is_stale = provision.installs_from(
                command, own.top, git.changed_paths(own.top, found.files, target.files)
            )
        placement.write(
            own,
            replace(
                target.placed,
                at=self._fam.clock(),
                needs_set_up=is_stale,
                made_by_set_up=placed.made_by_set_up,
            ),
        )
        if target.resumes:
            files.remove(set_aside.path(self._fam, target.resumes))

    def _afresh(self, subject: str, planned: str) -> _Target:
        with Line(self._fam, trunk_of(self._fam, planned), UiCallbacks(self._carry_on)) as line:
            start, name = line.start()
            placed = Placement(subject=subject, start=line.export(start), trunk=line.trunk.branch)
        return _Target(placed, start, start, f"Your worktree is a clean checkout of {name}.")

    def _carried(self, one: Proposal, subject: str, left: Aside | None) -> _Target:
        """The change on top of the train, with whatever its author had `left` beside it."""
        fam, context, base = self._fam, read_context(self._fam), one.revision.base
        with Line(fam, trunk_of(fam, one.planned_for), UiCallbacks(self._carry_on)) as line:
            start, name = line.start(leaving_out=one.id)
            below = (need.change for need in needs.of(one, context))
            if not all(other and context.train.carries(other.id, other.commit) for other in below):
                start, name = base, "what it was made on"
            author = commit_message.author(line.trunk.checkout.top, one)
            head, conflicts = line.trial(
                base, one.commit, start, commit_message.authors_text(fam, one), author
            )
            with_files = head
            if left:
                with_files, more = line.trial(base, left.files, start)
                conflicts = tuple(dict.fromkeys([*conflicts, *more]))
            head = start if conflicts else head
            with_files = git.scaffold(line.source.top, with_files, head) if left else with_files
            line.export(with_files)
        kept = (head,) if left else (head, with_files)
        placed = Placement(
            subject=subject,
            revising=one.commit,
            start=start,
            trunk=line.trunk.branch,
            conflicts=conflicts,
            kept=kept,
        )
        words = f"Your worktree has this change, on top of {name}."
        if conflicts:
            marked = one_line(listed(conflicts, 12), 600)
            words += f" It is uncommitted, and conflicts are marked in {marked}. Settle those."
        words += f" It also has what you had left beside it: {left.summary}." if left else ""
        return _Target(placed, head, with_files, words, left)

    def _is_in_use(self) -> bool:
        fam, table = self._fam, locks.LockTable()
        loop = status.view(fam, self._actor, bool(presence.is_seated(fam, self._actor, "loop", table)))
        opened = by_hand.of(fam, self._actor, settings.load(fam).thresholds.silent_after, table)
        return bool(
            (loop and loop.status.state == status.RUNNING)
            or by_hand.is_open(opened)
            or presence.is_seated(fam, self._actor, "server", table)
        )

    def _give_up(self, task: tasks.Task) -> None:
        """Another agent has this task now, so what is here for it is set aside. A worktree in use is not moved."""
        with locks.locked(self._own.git_dir):
            if (placed := placement.read(self._own)).subject != task.id or placed.revising:
                return
            found = set_aside.look(self._fam, self._own, self._actor, placed)
            if found.aside and not self._is_in_use():
                self._move(placed, found, self._afresh("", task.trunk), repo.branch_of(self._actor))
            else:
                self._set_aside(found)
                placement.write(
                    self._own,
                    replace(placed, subject="", kept=(found.whole or found.files,), at=self._fam.clock()),
                )

    def _gather(self, task: tasks.Task) -> None:
        for actor, own in registry.agent_worktrees(self._fam).items():
            if actor != self._actor and placement.read(own).subject == task.id:
                with suppress(Refused):  # it stays where it is, and is a row
                    Worktree(self._writer, actor, own, self._carry_on)._give_up(task)

    def _set_to_task(self, task: tasks.Task, placed: Placement) -> str:
        if not placed.at and self._actor in (task.abandoned_by, task.swept_from, task.owner):
            placed = replace(placed, subject=task.id)  # it was at this before famtui first set its worktree
        # A task that is tried again after its change was dropped starts clean.
        since = task.retried_at if task.retried_at and logs.Reader(self._fam).of_task(task.id) else 0
        is_here = placed.subject == task.id and placed.at >= since
        found = (
            None
            if is_here and task.owner == self._actor
            else set_aside.look(self._fam, self._own, self._actor, placed)
        )
        if not found or (is_here and found.aside):
            placement.write(self._own, placed)
            return _AS_IT_WAS
        earlier = [
            one
            for one in set_aside.every(self._fam)
            if one.placed.subject == task.id and one.placed.at >= since
        ]
        target = _resuming(earlier[-1], self._actor) if earlier else self._afresh(task.id, task.trunk)
        self._move(placed, found, target, repo.branch_of(self._actor))
        return target.words

    def _set_to_revision(self, one: Proposal, placed: Placement) -> str:
        subject, found = (*one.tasks, one.id)[0], set_aside.look(self._fam, self._own, self._actor, placed)
        if found.aside and placed.revising == one.commit:
            return _AS_IT_WAS
        home = registry.operator_checkout(self._fam).top
        if (
            found.aside
            and placed.subject in ("", subject)
            and git.is_ancestor(self._own.top, one.commit, found.head)
        ):
            found = found._replace(
                aside=replace(found.aside, placed=replace(found.aside.placed, subject=subject))
            )
        self._set_aside(found)
        earlier = [each for each in set_aside.every(self._fam) if each.placed.subject == subject]
        if begun := [each for each in earlier if each.placed.revising == one.commit]:
            target = _resuming(begun[-1], self._actor)
        else:
            left = [each for each in earlier if git.is_ancestor(home, one.commit, each.head)]
            target = self._carried(one, subject, left[-1] if left else None)
        self._move(placed, found._replace(aside=None), target, repo.branch_of(self._actor))
        return target.words

    def _lend_to_review(self, one: Proposal, placed: Placement) -> str:
        found = set_aside.look(self._fam, self._own, self._actor, placed)
        branch = git.branch(self._own.top) or repo.branch_of(self._actor)
        lent = Placement(kept=(one.commit, found.whole or found.files), is_passing=True)
        self._move(placed, found, _Target(lent, one.commit, one.commit), "")
        # A half-done operation can't be put back. The run that takes that work up again is told so.
        if not (placed.is_passing or (found.aside and found.aside.under_way)):
            self._before_the_review = _Target(placed, found.head, found.files, resumes=found.aside), branch
        return f"Your worktree is a checkout of commit {short(one.commit)}, for this review only."

    def _set_up(self) -> str:
        chosen, own = settings.load(self._fam), self._own
        command, has_run = chosen.worktrees.setup.strip(), repo.read_line(own.git_dir / repo.SETUP_FILE)
        if not command or chosen.agent(self._actor).autonomy == "mail":
            return ""
        if placement.read(own).needs_set_up or has_run != command:
            if failed := provision.set_up_worktree(self._fam, own, self._actor, self._carry_on):
                return f" The set-up command, {failed.in_words}: {one_line(failed.ending[-300:], 300)}"
            files.write(own.git_dir, own.git_dir / repo.SETUP_FILE, f"{command}\n".encode())
        return ""

    def set_to(self, work: Assignment | None) -> str:
        """With no assignment, to the task that the agent holds, if any. Gives what the agent should know."""
        task = work.task if work else self.held_task()
        if not (work or task or placement.read(self._own).is_passing):
            return ""
        if task and not (work and work.proposal):
            self._gather(task)
        with locks.locked(self._own.git_dir):
            placed = self._placed()
            if work and work.proposal:
                words = (self._lend_to_review if work.is_a_review else self._set_to_revision)(
                    work.proposal, placed
                )
            elif task:
                words = self._set_to_task(task, placed)
            else:
                found = set_aside.look(self._fam, self._own, self._actor, placed)
                self._move(placed, found, self._afresh("", ""), repo.branch_of(self._actor))
                words = ""
        return (words if work else words.removesuffix(_AS_IT_WAS)) + self._set_up()

    def after_the_run(self) -> None:
        """It is put back as it was before a review. Otherwise it notes a task that the agent took by itself."""
        with locks.locked(self._own.git_dir):
            placed = self._placed()
            if self._before_the_review:
                target, branch = self._before_the_review
                if target.resumes and not files.exists(set_aside.path(self._fam, target.resumes)):
                    target = self._afresh("", target.placed.trunk)  # another agent has taken that work up
                self._move(placed, set_aside.look(self._fam, self._own, self._actor, placed), target, branch)
            elif placed != placement.read(self._own):
                placement.write(self._own, placed)
