"""Work that is outside the fam's folders: in a second root for the same repo, or left in `tmp/`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from famstore.disk import codec, files
from famstore.disk.locks import LockTable
from famstore.errors import Damaged, NotFound
from famstore.fam import presence, records, registry, repo, roots
from famstore.fam.handles import Fam
from famstore.mail import message
from famstore.oversight import dismissals
from famstore.oversight.snapshot.state import SecondRoot
from famstore.tasks import task


def second_roots(fam: Fam, checkouts: Sequence[repo.Checkout]) -> dict[Path, bool]:
    """Other roots for this fam's repos, and for each whether a repo's pointer leads there."""
    stores = {repo.real(store) for store in fam.readable_manifest.object_stores if files.exists(store)}
    if not stores:
        return {}
    pointed = {checkout.pointer() for checkout in {c.common_dir: c for c in checkouts}.values()}
    botfams = roots.botfam_home() / f"fam-{repo.fam_id(list(fam.readable_manifest.root_set))}"
    found = {}
    for other in registry.known_fams(beside=fam.root):
        theirs = {repo.real(store) for store in other.readable_manifest.object_stores}
        if other.root != fam.root and (theirs & stores or (not theirs and other.root == repo.real(botfams))):
            found[other.root] = other.root in pointed and fam.root not in pointed
    return found


def stranded_mail(other: Fam) -> Iterator[message.Message]:
    table = LockTable()
    for actor in other.mailboxes():
        yield from message.readable(other, actor, message.NEW)
        if presence.is_seated(other, actor, "server", table) is False:
            yield from message.readable(other, actor, message.PROCESSING)


def second_root(fam: Fam, root: Path, is_the_repos: bool) -> SecondRoot | None:
    """None once the operator has dealt with it, until more mail lands there."""
    stranded, found = tuple(stranded_mail(Fam(root))), files.status(root)
    if not found or (not stranded and files.exists(dismissals.in_place(fam, str(root)))):
        return None
    return SecondRoot(root, stranded, min((m.ts for m in stranded), default=found.st_mtime), is_the_repos)


def staged_task(fam: Fam, name: str) -> task.Task:
    """The task in a file of `tmp/`, which botfam may have named anything. Raises `Damaged`."""
    fields = codec.decode_object(files.read(fam.staging / name) or b"")
    if "from" in fields or "created_at" not in fields:
        raise Damaged("it was left in staging by a write that never finished")
    found = codec.shaped(
        fields,
        task.Task,
        status=task.DONE if fields.get("status") == task.DONE else task.OPEN,
        stored=fields,
        file_name=name,
    )
    with suppress(NotFound):
        task.find(fam, records.check_reference(found.id, "task"))
        raise Damaged("it is a leftover copy of a task that is in the queue")
    return found
