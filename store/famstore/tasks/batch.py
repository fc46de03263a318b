"""Posting many tasks, all or none.

One rename commits them, and whoever next takes the queue's lock finishes the move.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from famstore.disk import files
from famstore.errors import DiskFault
from famstore.fam import records
from famstore.fam.handles import Fam
from famstore.tasks.task import OPEN, Task, folder


def _committed(fam: Fam) -> Path:
    return files.inside(fam.root, "tasks", ".posting")


def plans_folder(fam: Fam) -> Path:
    return files.inside(fam.own, "plans")


def is_unfinished(fam: Fam) -> bool:
    return files.exists(_committed(fam))


def finish(fam: Fam) -> None:
    """Under the queue's lock."""
    if not is_unfinished(fam):
        return
    for name in files.names(source := _committed(fam)):
        if records.is_file_name(name):
            files.move(source / name, folder(fam, OPEN) / name, sync=False)
        else:
            fam.write(plans_folder(fam) / name, files.read(source / name) or b"")
            files.remove(source / name)
    with files.explained("write", folder(fam, OPEN)), suppress(FileNotFoundError):
        files.sync_folder(folder(fam, OPEN))
        source.rmdir()


def post(fam: Fam, made: Sequence[Task], plans: Mapping[str, bytes]) -> None:
    """Under the queue's lock. `plans` are the files that say where they came from."""
    with files.staged_folder(fam.staging, _committed(fam)) as ready:
        for name, data in (
            {one.file_name: records.file_bytes(one.stored) for one in made} | dict(plans)
        ).items():
            files.create(ready / name, data)
    with suppress(DiskFault):  # they are posted all the same
        finish(fam)
