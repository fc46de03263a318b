"""Bring back stray work: the mail in a second root, and the tasks left in `tmp/`."""

from famstore.disk import files
from famstore.errors import Damaged, Refused
from famstore.fam import journal, records
from famstore.fam.handles import Fam, Operator
from famstore.mail import delivery, message
from famstore.oversight import dismissals, handled
from famstore.oversight.actions.undo import Batch, Undoable
from famstore.oversight.snapshot.state import SecondRoot, Stranded
from famstore.oversight.snapshot.strays import staged_task, stranded_mail
from famstore.tasks import queue, task
from famstore.text import count


def bring_home(operator: Operator, seen: SecondRoot) -> str:
    """Copy first and retire after, so a crash between the two loses nothing and a second try doubles nothing."""
    fam, other = operator.fam, Fam(seen.root)
    if seen.is_the_repos:
        raise Refused(
            f"The repo's own fam is the one at {seen.root}.", remedy="Open that one, and release there."
        )
    if refusal := other.why_read_only():
        raise refusal
    stranded = list(stranded_mail(other))
    for one in stranded:
        with delivery.mailbox_lock(fam, one.mailbox):
            if message.current(fam, one) is None:
                fam.write(message.path_of(fam, one, message.NEW), records.rewritten(one.stored, {}))
        delivery.retire(other, one, {"delivered_to": str(fam.root)})
    handled.note(fam, *(one.id for one in stranded))
    fam.write(dismissals.in_place(fam, str(seen.root)), b"")
    journal.record(operator, "merge", "root", summary=f"{count(len(stranded), 'message')} from {seen.root}")
    return f"Delivered {count(len(stranded), 'message')}. Everything else at {seen.root} stays there."


def requeue(operator: Operator, seen: Stranded, batch: Batch) -> str:
    fam, origin = operator.fam, operator.fam.root / seen.path
    files.make_folder(fam.root / "tasks")
    with queue.queue_lock(fam):
        try:
            found = staged_task(fam, origin.name)
        except Damaged:
            raise Refused(f"“{seen.task.summary}” is no longer stranded, so it was left alone.") from None
        name = f"{records.first_name_at(found.created_at)}-{found.id}.json"
        name = records.file_name(found.id) if records.is_own_id(found.id) else name
        reopened = {"status": task.OPEN, "owner": None, "lease_expires_at": None, "swept_at": fam.clock()}
        changes = {} if found.status == task.DONE else reopened
        undoable, target = Undoable(operator, batch, origin), task.folder(fam, found.status) / name
        with files.staged(fam.staging, records.rewritten(found.stored, changes)) as ready:
            if not files.move(origin, target):
                raise Refused(f"Another program moved “{found.summary}” just now.")
            files.move(ready, target)
        before = {key: found.stored.get(key) for key in changes}
        undoable.record(
            "release", ("task", found.id, "", found.summary), moved_to=target, lock="tasks", fields=before
        )
    return f"Returned “{found.summary}” to the queue."
