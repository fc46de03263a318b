"""Work that is outside the fam's folders: in a second root for the same repo, or left in `tmp/`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from famstore.disk import codec, files
from famstore.disk.locks import LockTable
from famstore.errors import Damaged, NotFound, Refused
from famstore.fam import journal, presence, records, registry, repo, roots
from famstore.fam.handles import Fam, Operator
from famstore.mail import delivery, message
from famstore.mail.message import NEW, PROCESSING
from famstore.oversight import marks
from famstore.oversight.snapshot import Rival, Stranded
from famstore.oversight.undo import Batch, Undoable
from famstore.tasks import queue, task
from famstore.tasks.task import DONE, OPEN, Task
from famstore.text import count


def rival_roots(fam: Fam, checkouts: Sequence[repo.Checkout]) -> dict[Path, bool]:
    """Other roots for this fam's repos, and for each whether a repo's pointer leads there."""
    stores = {repo.real(store) for store in fam.readable_manifest.object_stores if files.exists(store)}
    if not stores:
        return {}
    pointed = {checkout.pointer() for checkout in {c.common_dir: c for c in checkouts}.values()}
    botfams = roots.botfam_home() / f"fam-{repo.fam_id(list(fam.readable_manifest.root_set))}"
    rivals = {}
    for other in registry.known_fams(beside=fam.root):
        theirs = {repo.real(store) for store in other.readable_manifest.object_stores}
        if other.root != fam.root and (theirs & stores or (not theirs and other.root == repo.real(botfams))):
            rivals[other.root] = other.root in pointed and fam.root not in pointed
    return rivals


def _stranded_mail(other: Fam) -> Iterator[message.Message]:
    table = LockTable()
    for actor in other.mailboxes():
        yield from message.readable(other, actor, NEW)
        if presence.is_seated(other, actor, "server", table) is False:
            yield from message.readable(other, actor, PROCESSING)


def rival(fam: Fam, root: Path, is_the_repos: bool) -> Rival | None:
    """None once the operator has dealt with it, until more mail lands there."""
    stranded, found = tuple(_stranded_mail(Fam(root))), files.status(root)
    if not found or (not stranded and files.exists(marks.accepted(fam, str(root)))):
        return None
    return Rival(root, stranded, min((m.ts for m in stranded), default=found.st_mtime), is_the_repos)


def bring_home(operator: Operator, seen: Rival) -> str:
    """Copy first and retire after, so a crash between the two loses nothing and a second try doubles nothing."""
    fam, other = operator.fam, Fam(seen.root)
    if seen.is_the_repos:
        raise Refused(
            f"The repo's own fam is the one at {seen.root}.", remedy="Open that one, and release there."
        )
    if refusal := other.why_read_only():
        raise refusal
    stranded = list(_stranded_mail(other))
    for one in stranded:
        with delivery.mailbox_lock(fam, one.mailbox):
            if message.current(fam, one) is None:
                fam.write(message.path_of(fam, one, NEW), records.rewritten(one.stored, {}))
        delivery.retire(other, one, {"delivered_to": str(fam.root)})
    fam.write(marks.accepted(fam, str(seen.root)), b"")
    journal.record(operator, "merge", "root", summary=f"{count(len(stranded), 'message')} from {seen.root}")
    return f"Delivered {count(len(stranded), 'message')}. Everything else at {seen.root} stays there."


def staged_task(fam: Fam, name: str) -> Task:
    """The task in a file of `tmp/`, which botfam may have named anything. Raises `Damaged`."""
    fields = codec.decode_object(files.read(fam.staging / name) or b"")
    if "from" in fields or "created_at" not in fields:
        raise Damaged("it was left in staging by a write that never finished")
    found = codec.shaped(
        fields, Task, status=DONE if fields.get("status") == DONE else OPEN, stored=fields, file_name=name
    )
    with suppress(NotFound):
        task.find(fam, records.check_reference(found.id, "task"))
        raise Damaged("it is a leftover copy of a task that is in the queue")
    return found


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
        changes = {} if found.status == DONE else {"status": OPEN, "owner": None, "lease_expires_at": None}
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
