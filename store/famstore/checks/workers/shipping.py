"""Packs what a worker needs to check a commit: git's objects, large files, and the settings."""

import os
import socket
import uuid
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO, Any

import msgspec
import tomlkit
from msgspec import msgpack
from msgspec.structs import replace

from famstore import git
from famstore.checkouts import provision, submodules
from famstore.checks.executor import Order
from famstore.checks.workers import jobs, mirror
from famstore.checks.workers.messages import Ending, Job, Place, Wanted
from famstore.disk import files
from famstore.errors import Interrupted, Refused
from famstore.execution import CarryOn, executor
from famstore.fam import registry, repo, settings
from famstore.fam.handles import Fam

_PIECE, _PIECE_WITHIN = 8 * 2**20, 300


def place_of(fam: Fam) -> Place:
    return Place(
        repo.fam_id([socket.gethostname(), ascii(str(fam.root))]), registry.operator_checkout(fam).top.name
    )


def _settings(chosen: settings.Settings) -> str:
    """The sandbox is always on there. What is not granted here is left to the worker's own settings."""
    box = {
        name: value for name in ("read", "write", "env", "hosts") if (value := getattr(chosen.sandbox, name))
    }
    tables = {
        "profiles": chosen.profiles,
        "worktrees": {"setup": chosen.worktrees.setup},
        "review": {"timeout": f"{chosen.review.timeout:f}s"},
        "sandbox": box | {"enabled": True},
    }
    return tomlkit.dumps(msgspec.json.decode(msgspec.json.encode(tables)))


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, _PIECE), b"")


def _pack(top: Path, commits: Iterable[str], has: Iterable[str]) -> Generator[bytes, None, None]:
    """A bundle's content, without the refs that a bundle would need in the operator's repo."""
    known = git.run(top, "cat-file", "--batch-check", feed="".join(f"{each}\n" for each in has)).splitlines()
    wanted = [*commits, *(f"^{line.split()[0]}" for line in known if not line.endswith(" missing"))]
    packing = git.job(top, "pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset")
    with executor.start(packing, stdin=executor.PIPE, stdout=executor.PIPE, stderr=executor.PIPE) as child:
        assert child.stdin and child.stdout and child.stderr
        with child.stdin:
            child.stdin.write("".join(f"{each}\n" for each in wanted).encode())
        yield from _pieces(child.stdout)
        errors = child.stderr.read()
    if child.returncode:
        raise Refused(f"git pack-objects failed: {os.fsdecode(errors).strip()}")


def included(fam: Fam) -> list[str]:
    """A link is left out: what it leads to is on this machine."""
    home = registry.operator_checkout(fam).top
    return [path for path in provision.included(home) if not (home / path).is_symlink()]


def job_for(fam: Fam, order: Order, trunk: str = "") -> Job:
    """`trunk` is a commit that the workers have."""
    chosen, home, pack = settings.load(fam), registry.operator_checkout(fam).top, b""
    if trunk:
        with closing(_pack(order.source.top, [order.commit], [trunk])) as pieces:
            pack = next(pieces)
            pack = b"" if next(pieces, None) else pack
    paths = included(fam) if chosen.worktrees.include_on else ()
    return Job(
        place=place_of(fam),
        commit=order.commit,
        commands=tuple(order.commands),
        to_the_end=order.to_the_end,
        settings=_settings(chosen),
        included={path: mirror.stamp(home / path) for path in paths},
        included_on=chosen.worktrees.include_on,
        base=trunk,
        pack=pack,
    )


def with_the_trunk(job: Job, source: repo.Checkout) -> Job:
    """Its commit becomes the worker's trunk. Tags go along, since a build may take its version from one."""
    refs = {f"refs/heads/{git.branch(source.top) or 'main'}": job.commit}
    refs |= git.refs(source.top, "--merged", job.commit, "refs/tags")
    return replace(job, refs=refs, shallow=repo.read_line(source.common_dir / "shallow"))


class Shipment:
    """To one worker, for one job."""

    def __init__(self, fam: Fam, client: Any, address: str, name: str, job: Job, carry_on: CarryOn) -> None:
        self._fam, self._client, self._address, self._job, self._carry_on = (
            fam,
            client,
            address,
            job,
            carry_on,
        )
        self._place = job.place_on(name)

    def _send(
        self, path: str, pieces: Iterable[bytes], kind: str, name: str, about: tuple[int, int] = (0, 0)
    ) -> None:
        client = self._client
        place, transfer = msgpack.encode(replace(self._place, path=path)), uuid.uuid4().hex

        def send(piece: bytes, ending: Ending | None) -> None:
            if not self._carry_on(0):
                raise Interrupted
            terms = (jobs.receive, place, transfer, piece, ending)
            answers = client.sync(client.run, *terms, workers=[self._address], callback_timeout=_PIECE_WITHIN)
            if problem := answers[self._address]:
                raise Refused(problem)

        last = b""
        for piece in pieces:
            if last:
                send(last, None)
            last = piece
        send(last, (kind, name, *about))

    def _send_file(self, path: str, file: Path, kind: str, name: str) -> None:
        with files.explained("read", file), open(file, "rb") as opened:
            found = os.fstat(opened.fileno())
            self._send(path, _pieces(opened), kind, name, (found.st_mode & 0o777, int(found.st_mtime)))

    def send(self, wanted: Wanted, source: repo.Checkout) -> None:
        home = registry.operator_checkout(self._fam)
        tops = [mirror.inside(each.top, wanted.path) for each in (home, *registry.checkouts(self._fam))]
        copies = list(filter(None, map(submodules.at, tops))) if wanted.path else [source, home]
        if wanted.commits:
            holders = (
                each for each in copies if not wanted.path or git.commit_at(each.top, wanted.commits[0])
            )
            if not (holder := next(holders, None)):
                raise Refused(f"No checkout here has that commit of the submodule {wanted.path}.")
            self._send(
                wanted.path, _pack(holder.top, wanted.commits, wanted.has), mirror.PACK, wanted.commits[0]
            )
        for oid in wanted.large_files:
            stored = (mirror.large_file(each.common_dir, oid) for each in copies)
            if not (
                file := next((each for each in stored if each.is_file() and repo.real(each) == each), None)
            ):
                raise Refused("A large file of that commit has not been fetched here.")
            self._send_file(wanted.path, file, mirror.LARGE_FILE, oid)
        for path in (
            path for path in wanted.included if self._place.has_included and path in self._job.included
        ):
            self._send_file("", home.top / path, mirror.INCLUDED, path)
