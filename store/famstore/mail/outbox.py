"""A send to several mailboxes reaches all of them, or none.

The copies are staged in one folder in `tmp/`. Renaming that folder for its message is the commit; after it,
each copy is renamed out. Any writer finishes what a crash left, and two may do so at once.
"""

from contextlib import suppress
from pathlib import Path

from famstore.disk import files
from famstore.errors import Refused
from famstore.fam.handles import Fam
from famstore.fam.names import is_actor_name
from famstore.mail.message import NEW, folder

_COMMITTED = ".famtui-outbox-"


def committed(fam: Fam) -> dict[str, Path]:
    """Each send that is not fully delivered, by its file name. Earlier releases left theirs in `.famtui/`."""
    earlier = files.inside(fam.own, "outbox")
    waiting = (name for name in files.listing(fam.staging) if name.startswith(_COMMITTED))
    return {name: earlier / name for name in files.names(earlier)} | {
        name.removeprefix(_COMMITTED): fam.staging / name for name in sorted(waiting)
    }


def deliver(fam: Fam, file_name: str, copies: dict[str, bytes]) -> None:
    if len(copies) == 1:
        ((actor, data),) = copies.items()
        fam.write(fam.root.joinpath(actor, NEW, file_name), data)
        return
    with files.staged_folder(fam.staging, fam.staging / f"{_COMMITTED}{file_name}") as staging:
        for actor, data in copies.items():
            files.make_folder(folder(fam, actor, NEW))  # a mailbox that can't be made refuses the whole send
            files.create(staging / actor, data)
    finish(fam)


def finish(fam: Fam) -> None:
    """Deliver every committed copy. One that can't be delivered stays, and the operator sees it."""
    for file_name, batch in committed(fam).items():
        with suppress(Refused, OSError):
            for actor in filter(is_actor_name, files.listing(batch)):
                with suppress(Refused):
                    files.move(batch / actor, folder(fam, actor, NEW) / file_name)
            batch.rmdir()
