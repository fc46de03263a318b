"""A worker on a box, as SSH starts it. Its terms and its certificate come on stdin, and are never stored.

It leaves when stdin ends or goes quiet, and the sandbox ends its checks with it.
"""

import asyncio
import os
import select
import sys
import tempfile
import threading

import msgspec
from distributed import Worker
from msgspec import Struct

from famstore.checkouts import scratch
from famstore.checks.workers import remote
from famstore.checks.workers.messages import RESOURCE

QUIET_FOR = 20.0


class Terms(Struct, frozen=True):
    name: str
    slots: int
    scheduler: int
    """The port here that leads to it."""
    own: int
    contact: int
    """The port beside the scheduler that leads here."""
    certificate: str
    key: str


def _leave_when_alone() -> None:
    while select.select([0], [], [], QUIET_FOR)[0] and os.read(0, 4096):
        pass
    scratch.clear_own()
    os._exit(0)


async def _serve(terms: Terms, folder: str) -> None:
    async with Worker(
        f"tls://127.0.0.1:{terms.scheduler}",
        name=terms.name,
        nthreads=terms.slots,
        resources={RESOURCE: terms.slots},
        protocol="tls",
        host="127.0.0.1",
        port=terms.own,
        contact_address=f"tls://127.0.0.1:{terms.contact}",
        security=remote.security(terms.certificate, terms.certificate, terms.key),
        dashboard=False,
        dashboard_address="127.0.0.1:0",
        memory_limit=0,
        local_directory=folder,
        death_timeout=QUIET_FOR,
    ) as worker:
        worker.http_server.stop()  # it has no pages, and no TLS either
        await worker.finished()


def main() -> None:
    terms = msgspec.json.decode(sys.stdin.buffer.readline(), type=Terms)
    threading.Thread(target=_leave_when_alone, daemon=True).start()
    remote.quieten()
    asyncio.run(_serve(terms, os.path.join(tempfile.gettempdir(), f"famtui-dask-{os.getuid()}")))
    os._exit(0)
