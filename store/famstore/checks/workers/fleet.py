"""What a night does for its workers: start or join the scheduler, prove each worker, and keep the record.

A worker gets checks only once the trunk's own have passed there. So a tool that it lacks can't blame a change.
"""

import os
import threading
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial
from typing import Any

import psutil
from distributed import LocalCluster, Security
from msgspec import msgpack
from msgspec.structs import replace

from famstore import git
from famstore.checks.executor import Order
from famstore.checks.workers import boxes, jobs, messages, record, remote, shipping
from famstore.checks.workers.messages import RESOURCE, News
from famstore.checks.workers.record import CLUSTER, OUT_OF_REACH, READY, STARTING, UNFIT, Doing, Fleet, Worker
from famstore.disk import files, locks
from famstore.errors import Interrupted, Refused
from famstore.fam import registry, settings
from famstore.fam.handles import Fam
from famstore.sandbox import private
from famstore.text import one_line

_LOOK_EVERY, _TRUNK_EVERY, _RETRY_AFTER, _RETRY_CHECKS_AFTER = 0.25, 5.0, 30.0, 900.0


class Proof(threading.Thread):
    """Sends a worker the trunk, and runs its checks there. `terms` name the settings and that commit."""

    def __init__(
        self, keeper: "Keeper", address: str, name: str, terms: tuple[str, str], *, runs_checks: bool
    ) -> None:
        super().__init__(name="proof", daemon=True)
        self._keeper, self._address, self._worker, self.terms = keeper, address, name, terms
        self.runs_checks, self.problem, self.output, self.retry_at = runs_checks, "", "", float("inf")
        self.is_routine = False
        """It only brings a worker that is in use up to date."""
        self.earlier = ""
        """The problem that stands until this has ended."""

    def _prove(self) -> None:
        keeper, fam, chosen = self._keeper, self._keeper.fam, settings.load(self._keeper.fam)
        client, home = keeper.client(), registry.operator_checkout(fam)
        theirs = client.run(jobs.version, workers=[self._address], on_error="return").get(self._address)
        if theirs != messages.version():
            raise Refused(f"It has {'another version of' if isinstance(theirs, str) else 'no'} famtui.")
        commands = chosen.checks(*chosen.profiles) if self.runs_checks else ()
        job = shipping.with_the_trunk(
            shipping.job_for(fam, Order(home, self.terms[1], commands or ["true"])), home
        )
        for _ in range(2):  # a check may be flaky
            reply = remote.carry_out(fam, client, job, home, "the trunk", self._if_present, keeper.carries_on)
            if reply.problem:
                raise Refused(reply.problem)
            if not (failed := next((each for each in reply.results if not each.passed), None)):
                return
        assert failed
        self.output, self.retry_at = failed.ending, time.monotonic() + _RETRY_CHECKS_AFTER
        last = one_line(failed.ending.rpartition("\n")[2], 300)
        self.problem = f"The trunk's checks fail there: {replace(failed, worker='').in_words}. {last}".strip()

    def _if_present(self) -> dict[str, str]:
        return {self._address: self._worker} if self._address in self._keeper.present else {}

    def fail(self, problem: str) -> None:
        self.problem, self.retry_at = one_line(problem, 400), time.monotonic() + _RETRY_AFTER

    def run(self) -> None:
        try:
            self._prove()
        except Interrupted:
            self.fail("The night ended.")
        except Exception as error:
            self.fail(str(error) or type(error).__name__)


class Keeper(ExitStack):
    """While it is open, the fam's checks go to its workers. With another night's open, it waits its turn."""

    def __init__(self, fam: Fam, say: Callable[[str], None], only: Collection[str] = ()) -> None:
        """With `only` it tries those boxes for itself, and keeps no record."""
        super().__init__()
        self.fam, self._say, self._only = fam, say, only
        self.fleet, self.present = Fleet(started_at=fam.clock()), dict[str, Any]()
        self.proofs: dict[str, Proof] = {}
        self._links: dict[str, boxes.Link] = {}
        self._news: dict[tuple[str, str], Doing] = {}
        """By the worker's address and the job's key."""
        self._proved: set[tuple[str, str]] = set()
        self._is_over, self._client = threading.Event(), None
        self._terms, self._terms_due, self._trouble = ("", ""), 0.0, ""
        self._lock: int | None = None
        self._written = Fleet()
        self._link_terms: tuple[int, str, str] | None = None

    def __enter__(self) -> "Keeper":
        if self._only or self._lead():
            self._note(self._workers())  # so that the first checks wait for them
        (thread := threading.Thread(target=self._keep, name="workers", daemon=True)).start()
        self.callback(thread.join, 20)
        self.callback(self._is_over.set)
        return self

    def carries_on(self, pid: int) -> bool:
        return not self._is_over.is_set()

    def _lead(self) -> bool:
        if self._lock is None and (lock := locks.take(record.lock_path(self.fam))) is not None:
            self._lock, self.fleet = lock, Fleet(started_at=self.fam.clock())
        return self._lock is not None

    def _keep(self) -> None:
        while not (self._only or self._lead()):
            if self._is_over.wait(_TRUNK_EVERY):
                return
        with ExitStack() as held:
            if self._lock is not None:
                held.callback(locks.release, self._lock)
            held.callback(remote.hang_up)
            while not self._is_over.is_set():
                try:
                    self._turn(held)
                    self._trouble = ""
                except Exception as error:
                    self.present, self._trouble = {}, one_line(str(error) or type(error).__name__, 300)
                self._note(self._workers())
                self._is_over.wait(_TRUNK_EVERY if self._trouble else _LOOK_EVERY)
            if not self._only:
                record.write(self.fam, replace(self.fleet, is_up=False))
            for link in self._links.values():
                link.is_over.set()
            for link in self._links.values():
                link.join(5)

    def _start(self, held: ExitStack) -> None:
        """The certificate is made for this night, and is kept where no sandbox and no backup has it."""
        remote.quieten()
        made = Security.temporary()
        private.make_everyones()
        files.make_folder(folder := private.of_fam(self.fam))
        for left in folder.glob("workers-*.pem"):
            if not psutil.pid_exists(int(left.stem.partition("-")[2])):
                files.remove(left)
        name, secrets = f"workers-{os.getpid()}.pem", (made.tls_client_cert, made.tls_client_key)
        private.write(folder, name, "".join(secrets).encode())
        held.callback(files.remove, path := folder / name)
        cluster: Any = LocalCluster(
            n_workers=0,
            protocol="tls://",
            host="127.0.0.1",
            security=made,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=False,
            processes=False,
        )
        held.callback(cluster.close, timeout=5)
        held.callback(remote.hang_up)
        cluster.loop.add_callback(cluster.scheduler.http_server.stop)  # it has no pages, and no TLS either
        self.fleet = replace(self.fleet, scheduler=cluster.scheduler_address, tls=(str(path),) * 3)
        self._link_terms = (cluster.scheduler.port, *secrets)

    def _follow_settings(self, chosen: settings.Settings) -> None:
        wanted = {name: box for name, box in chosen.workers.items() if not self._only or name in self._only}
        for name in [
            name
            for name, link in self._links.items()
            if link.box != wanted.get(name) or (link.problem and record.take_doubt(self.fam, name))
        ]:
            self._links.pop(name).is_over.set()
        for name in wanted.keys() - self._links.keys() if self._link_terms else ():
            assert self._link_terms
            self._links[name] = boxes.Link(name, wanted[name], *self._link_terms)
            self._links[name].start()

    def client(self) -> Any:
        if (client := remote.client_of(self.fleet)) is not self._client:
            client.subscribe_topic(messages.topic(shipping.place_of(self.fam).fam), self._hear)
            self._client = client
        return client

    def _hear(self, event: tuple[float, bytes]) -> None:
        news = msgpack.decode(event[1], type=News)
        if news.unfit and (proof := self.proofs.get(news.address)):
            proof.fail(news.unfit)
        known = self._news.get((news.address, news.key), Doing("", self.fam.clock()))
        self._news[news.address, news.key] = replace(known, output=news.output)

    def _turn(self, held: ExitStack) -> None:
        chosen, now = settings.load(self.fam), time.monotonic()
        if not self.fleet.scheduler and chosen.cluster.scheduler:
            paths = chosen.cluster.tls.paths(self.fam)
            for path in (path for path in paths if not path.is_file()):
                raise Refused(f"There is no file {path}, which [cluster] tls names.")
            self.fleet = replace(self.fleet, scheduler=chosen.cluster.scheduler, tls=tuple(map(str, paths)))
        elif not self.fleet.scheduler:
            self._start(held)
        self._follow_settings(chosen)
        client = self.client()
        every, busy = (
            client.sync(ask, callback_timeout=10)
            for ask in (partial(client.scheduler.identity, n_workers=-1), client.scheduler.processing)
        )
        self.present = {
            address: about | {"keys": busy.get(address, ())}
            for address, about in every["workers"].items()
            if about["resources"].get(RESOURCE)
        }
        if now > self._terms_due:
            head = git.head(registry.operator_checkout(self.fam).top)
            self._terms, self._terms_due = (
                (f"{chosen.checks_fingerprint} {chosen.worktrees.include_on}", head),
                now + _TRUNK_EVERY,
            )
        self.proofs = {
            address: self._proof(address, str(about["name"])) for address, about in self.present.items()
        }
        if not any(each.is_alive() for each in self.proofs.values()) or not self.fleet.trunk:
            self.fleet = replace(self.fleet, trunk=self._terms[1])

    def _proof(self, address: str, name: str) -> Proof:
        """Checks that have passed on a box are not run again for a new connection, or when the trunk moves."""
        if link := self._links.get(name):
            link.has_served, link.problem = True, ""
        last = self.proofs.get(address)
        if last and not last.is_alive() and record.take_doubt(self.fam, name):
            self._proved.discard((name, last.terms[0]))
            last = None
        if last and not last.is_alive():
            (self._proved.discard if last.problem else self._proved.add)((name, last.terms[0]))
        if last and (last.is_alive() or (last.terms == self._terms and time.monotonic() < last.retry_at)):
            return last
        proof = Proof(
            self, address, name, self._terms, runs_checks=(name, self._terms[0]) not in self._proved
        )
        proof.is_routine = bool(last and not proof.runs_checks)
        proof.earlier = last.problem if last else ""
        proof.start()
        return proof

    def _workers(self) -> list[Worker]:
        chosen, found, going = settings.load(self.fam), dict[str, Worker](), set[tuple[str, str]]()
        for address, about in self.present.items():
            if proof := self.proofs.get(address):
                keys = [
                    key for key in about["keys"] if isinstance(key, tuple | list) and key[0] == remote.KIND
                ]
                going.update((address, key[1]) for key in keys)
                running = tuple(
                    replace(self._news[address, key[1]], about=key[2])
                    for key in keys
                    if (address, key[1]) in self._news
                )
                problem = proof.earlier if proof.is_alive() else proof.problem
                state = UNFIT if problem else STARTING if proof.is_alive() and not proof.is_routine else READY
                name, slots = (
                    one_line(str(about["name"]), 70),
                    int(min(about["resources"][RESOURCE], about["nthreads"])),
                )
                found[name] = Worker(name, state, slots, problem=problem, address=address, running=running)
        for key in [
            key
            for key, each in list(self._news.items())
            if key not in going and each.since < self.fam.clock() - 5
        ]:
            del self._news[key]
        for name in (name for name in self._only or chosen.workers if name not in found):
            link = self._links.get(name)
            problem = self._trouble or (
                link.problem or "The connection was lost." * link.has_served if link else ""
            )
            state = (
                UNFIT if link and link.needs_a_person and problem else OUT_OF_REACH if problem else STARTING
            )
            found[name] = Worker(name, state, chosen.workers[name].slots, problem=problem)
        if not found:
            problem = self._trouble or f"It has no worker with the resource `{RESOURCE}`." * bool(
                self._client
            )
            found[CLUSTER] = Worker(CLUSTER, OUT_OF_REACH if problem else STARTING, problem=problem)
        return sorted(found.values(), key=lambda each: each.name)

    def _note(self, workers: list[Worker]) -> None:
        before, dated = {each.name: each for each in self.fleet.workers}, []
        for each in workers:
            is_the_same = (was := before.get(each.name)) and was.state == each.state
            dated.append(replace(each, since=was.since if was and is_the_same else self.fam.clock()))
            if not is_the_same and each.state != STARTING:
                self._say(f"The worker {each.name} is {each.state}. {each.problem}".strip())
        self.fleet = replace(self.fleet, workers=tuple(dated))
        if not self._only and self.fleet != self._written:
            record.write(self.fam, self.fleet)
            self._written = self.fleet
