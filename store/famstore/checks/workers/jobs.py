"""What Dask runs on a worker. These are installed there, so only their names and plain data travel."""

import asyncio
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import distributed
from msgspec import msgpack
from msgspec.structs import replace

from famstore.checks import executor
from famstore.checks.workers import messages
from famstore.checks.workers.messages import Ending, Job, News, Place, Reply
from famstore.checks.workers.mirror import Mirror
from famstore.disk import files
from famstore.errors import DiskFault, Interrupted, Refused
from famstore.sandbox import access, probe

_LEAST_FREE = 100 * 2**20
_FULL = re.compile(r"No space left on device|Disk quota exceeded|ENOSPC", re.I)


def version() -> str:
    return messages.version()


def _check_room() -> None:
    for folder in (Path.home(), Path(tempfile.gettempdir())):
        if (free := shutil.disk_usage(folder).free) < _LEAST_FREE:
            raise DiskFault(f"Its disk is full: {folder} has {free // 2**20} MB free.")


def _hide_certificate(worker: Any) -> None:
    given = (getattr(worker.security, name, None) for name in ("tls_worker_key", "tls_worker_cert"))
    access.ALSO_HIDDEN.update(Path(each).resolve() for each in given if each and "\n" not in each)


def _run(job: Job, worker: Any, key: Any) -> Reply:
    def is_wanted(pid: int) -> bool:
        """Dask lets a task run on when it is called off, or when its client has gone."""
        task = worker.state.tasks.get(key)
        return bool(
            task and task.state in ("executing", "resumed") and worker.status.name in ("running", "paused")
        )

    def follow(output: str) -> None:
        worker.log_event(messages.topic(job.place.fam), msgpack.encode(News(key[1], worker.address, output)))

    mirror = Mirror(job.place_on(str(worker.name)))
    _check_room()
    _hide_certificate(worker)
    with mirror.changing():
        if wanted := mirror.take(job, str(worker.name)):
            return Reply(wanted=tuple(wanted))
    follow("")
    order = executor.Order(mirror.checkout, job.commit, job.commands, job.to_the_end)
    results, tests = executor.run(mirror.fam, order, is_wanted, follow)
    if not all(each.passed for each in results):
        _check_room()
        if any(_FULL.search(each.ending) for each in results):  # the check's own files have gone by now
            raise Refused("It ran out of room.")
    return Reply(results=tuple(replace(each, worker=str(worker.name)) for each in results), tests=tests)


def run(encoded: bytes) -> bytes:
    job, worker = msgpack.decode(encoded, type=Job), distributed.get_worker()
    key: Any = worker.get_current_task()
    try:
        reply = _run(job, worker, key)
    except Interrupted:
        reply = Reply(problem="It was called off.")
    except (Refused, OSError) as error:
        reply = Reply(problem=str(error))
        if isinstance(
            error, DiskFault | OSError | probe.Unavailable
        ):  # its own trouble, and not the commit's
            worker.log_event(
                messages.topic(job.place.fam), msgpack.encode(News(key[1], worker.address, unfit=str(error)))
            )
    return msgpack.encode(replace(reply, address=worker.address))


def _store(place: Place, transfer: str, piece: bytes, ending: Ending | None) -> None:
    mirror = Mirror(place)
    staged = mirror.folder / f"{files.STAGING_PREFIX}{transfer}"
    try:
        with files.explained("write", staged), open(staged, "ab") as file:
            file.write(piece)
        if ending:
            with mirror.changing():
                mirror.receive(place.path, staged, ending)
    except BaseException:
        files.remove(staged)
        raise
    if ending:
        files.remove(staged)


async def receive(place: bytes, transfer: str, piece: bytes, ending: Ending | None) -> str:
    """One piece of something that it wanted. Gives what went wrong."""
    try:
        await asyncio.to_thread(_store, msgpack.decode(place, type=Place), transfer, piece, ending)
    except (Refused, OSError) as error:
        return str(error)
    return ""
