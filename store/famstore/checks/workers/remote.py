"""The executor that runs checks on a worker. Whatever goes wrong there costs time, and never gives a verdict."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dask
from distributed import Client, Security
from msgspec import msgpack

from famstore import git
from famstore.checks.executor import Order, Ran
from famstore.checks.workers import jobs, record, shipping
from famstore.checks.workers.messages import RESOURCE, Job, Reply
from famstore.checks.workers.record import READY, STARTING, Fleet
from famstore.errors import Interrupted, Refused
from famstore.execution import CarryOn
from famstore.fam import settings
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout
from famstore.text import one_line

KIND = "famtui-check"
_WAITS_FOR_A_START, _LOOK_EVERY = 60.0, 0.25
_MOST_SHIPMENTS, _MOST_WORKERS = 20, 3
_clients: dict[tuple[str, float], Any] = {}
_connecting = threading.Lock()


class Lost(Refused):
    """The worker or its scheduler went away."""


def quieten() -> None:
    """Dask would serve pages, sample its own threads, and log to the operator's screen."""
    dask.config.set(
        {
            "distributed.scheduler.http.routes": [],
            "distributed.worker.http.routes": [],
            "distributed.worker.profile.enabled": False,
            "distributed.admin.large-graph-warning-threshold": "1TB",
        }
    )
    for name in ("distributed", "tornado"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def security(authority: str, certificate: str, key: str) -> Any:
    """Each is a file's path, or its text."""
    own = {
        f"tls_{role}_{part}": value
        for role in ("client", "scheduler", "worker")
        for part, value in (("cert", certificate), ("key", key))
    }
    return Security(require_encryption=True, tls_ca_file=authority, **own)


def client_of(fleet: Fleet) -> Any:
    """One for each process and night."""
    with _connecting:
        known = _clients.get(key := (fleet.scheduler, fleet.started_at))
        if not known or known.status != "running":
            hang_up()
            quieten()
            _clients[key] = Client(
                fleet.scheduler, security=security(*fleet.tls), timeout=10, set_as_default=False
            )
        return _clients[key]


def hang_up() -> None:
    while _clients:
        with suppress(Exception):
            _clients.popitem()[1].close(timeout=2)


def _reply(
    client: Any,
    job: Job,
    about: str,
    addresses: set[str],
    is_there: Callable[[], set[str]],
    carry_on: CarryOn,
) -> Reply:
    """Dask starts it again if its worker is lost, even after its end. So it is released at once."""
    key, has_ended = (KIND, uuid.uuid4().hex, about), threading.Event()
    future = client.submit(
        jobs.run, msgpack.encode(job), key=key, workers=sorted(addresses), resources={RESOURCE: 1}
    )
    try:
        future.add_done_callback(lambda _: has_ended.set())
        while not has_ended.wait(_LOOK_EVERY):
            if not carry_on(0):
                raise Interrupted
            if addresses.isdisjoint(is_there()):
                raise Lost("It went out of reach.")
        return msgpack.decode(future.result(timeout=30), type=Reply)
    finally:
        future.release()


def carry_out(
    fam: Fam,
    client: Any,
    job: Job,
    source: Checkout,
    about: str,
    workers: Callable[[], dict[str, str]],
    carry_on: CarryOn,
) -> Reply:
    """On one of `workers`, which gives the name of each by its address. It is sent what it lacks."""
    try:
        for _ in range(_MOST_SHIPMENTS):
            if not (named := workers()):
                raise Lost("It went out of reach.")
            if not (reply := _reply(client, job, about, set(named), lambda: set(workers()), carry_on)).wanted:
                return reply
            shipment = shipping.Shipment(fam, client, reply.address, named[reply.address], job, carry_on)
            for wanted in reply.wanted:
                shipment.send(wanted, source)
    except Refused:
        raise
    except (
        BaseException
    ) as error:  # Dask has many ways to say that something has gone, and not all are `Exception`s
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise
        if "deserialization of the task graph" in str(error):
            raise Refused("Its scheduler needs this version of famtui[workers] too.") from error
        raise Lost(one_line(str(error), 200) or type(error).__name__) from error
    raise Refused("It still lacks some of the commit.")


def run(fam: Fam, order: Order, carry_on: CarryOn, on: str | None = None) -> Ran | None:
    """None if no worker could run them, or the one named `on` could not."""

    def fleet() -> Fleet:
        return record.read(fam, settings.load(fam))

    def workers() -> dict[str, str]:
        return {
            each.address: each.name
            for each in fleet().of(READY)
            if each.address not in failed and on in (None, each.name)
        }

    while (
        not (now := fleet()).of(READY)
        and now.of(STARTING)
        and fam.clock() < now.started_at + _WAITS_FOR_A_START
    ):
        if not carry_on(0):
            raise Interrupted
        time.sleep(_LOOK_EVERY / 2)
    failed, has_included = set[str](), bool(shipping.included(fam))
    subject = git.run(order.source.top, "log", "-1", "--format=%s", order.commit, "--")
    about = "a comparison of tests" if subject == "famtui" else one_line(subject, 100)
    for _ in range(_MOST_WORKERS):
        if not workers():
            break
        try:
            job = shipping.job_for(fam, order, (now := fleet()).trunk)
            reply = carry_out(fam, client_of(now), job, order.source, about, workers, carry_on)
        except Interrupted:
            raise
        except (Lost, OSError):
            continue
        except Refused:
            break
        lacks_files = reply.results and has_included and reply.results[0].worker not in job.included_on
        if lacks_files and not all(each.passed for each in reply.results):  # that may be why
            failed.update(address for address, name in workers().items() if name not in job.included_on)
        elif reply.results:
            return Ran(list(reply.results), reply.tests)
        failed.add(reply.address)
    return None
