"""What agents pay: library calls, whole processes, and waiting."""

import json
import os
import random
import statistics
import subprocess
import threading
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench import stores
from bench.console import IDLE_SECONDS
from bench.measuring import FAMTUI, against, cpu_seconds, medians, started, timed, within
from famstore import mail, sessions
from famstore.fam.handles import Fam, stand_in_agent


def worktree(fam: Fam, actor: str) -> Path:
    return fam.root.parent / f"wt-{actor}"


def _tell(server: "subprocess.Popen[bytes]", method: str, **fields: object) -> None:
    assert server.stdin
    server.stdin.write(json.dumps({"jsonrpc": "2.0", "method": method, **fields}).encode() + b"\n")
    server.stdin.flush()


def _blocked_recv(server: "subprocess.Popen[bytes]", number: int) -> None:
    assert server.stdout
    if not number:
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "bench", "version": "1"},
        }
        _tell(server, "initialize", id="hello", params=hello)
        server.stdout.readline()
        _tell(server, "notifications/initialized")
    _tell(
        server,
        "tools/call",
        id=number,
        params={"name": "recv", "arguments": {"match_type": "bench", "timeout_s": 600}},
    )


def waking(small: Fam, larges: dict[str, Fam]) -> None:
    dice, ada, woken, polled = random.Random(1), stand_in_agent(small, "ada"), [], []

    def poll() -> None:
        while not mail.receive(stand_in_agent(small, "cy"), mail.Match("bench")):
            time.sleep(0.2)

    with started(FAMTUI, "serve", cwd=worktree(small, "dee")) as server:
        assert server.stdout
        for number in range(41):
            _blocked_recv(server, number)
            (poller := threading.Thread(target=poll)).start()
            time.sleep(0.2 + dice.random() / 5)
            start = time.perf_counter()
            mail.send(ada, "dee,cy", {}, type="bench")
            assert b'\\"bench\\"' in server.stdout.readline()
            woken.append((time.perf_counter() - start) * 1000)
            poller.join()
            polled.append((time.perf_counter() - start) * 1000)
    against(
        "Send to the return of a blocked MCP `recv`",
        statistics.median(woken),
        statistics.median(polled),
        "200 ms poll",
        1 / 3,
    )


def idle(small: Fam, larges: dict[str, Fam]) -> None:
    with ExitStack() as running:
        waiting = {
            "MCP `recv`": running.enter_context(started(FAMTUI, "serve", cwd=worktree(small, "dee"))),
            "loop": running.enter_context(
                started(FAMTUI, "loop", "cy", "--exec", "true", cwd=worktree(small, "cy"))
            ),
        }
        _blocked_recv(waiting["MCP `recv`"], 0)
        time.sleep(4)
        before = {name: cpu_seconds(child.pid) for name, child in waiting.items()}
        time.sleep(IDLE_SECONDS)
        for name, child in waiting.items():
            assert child.poll() is None
            within(
                f"Idle {name}", (cpu_seconds(child.pid) - before[name]) / IDLE_SECONDS * 100, 1, "% of a core"
            )


def receiving(small: Fam, larges: dict[str, Fam]) -> None:
    bo = stand_in_agent(stores.deep_mailbox(small.root.with_name("deep")), "bo")

    def take() -> None:
        taken = mail.receive(bo)
        assert taken
        mail.ack(bo, taken.id)

    def open_every_file() -> None:
        for name in sorted(os.listdir(bo.fam.root / "bo" / "new")):
            with open(f"{bo.fam.root}/bo/new/{name}", "rb") as file:
                json.loads(file.read())

    take()
    ours, theirs = medians(
        7, lambda: statistics.median(timed(take) for _ in range(20)), partial(timed, open_every_file)
    )
    against("`try_recv` and `ack`, warm, 10,000 unread", ours, theirs, "opening every file", 1 / 100)


def history(small: Fam, larges: dict[str, Fam]) -> None:
    def acker(fam: Fam) -> float:
        mail.send(stand_in_agent(fam, "ada"), "eli", {})
        taken = mail.receive(agents[fam])
        assert taken
        acked[fam] = taken.id
        return timed(partial(mail.ack, agents[fam], taken.id))

    agents = {fam: stand_in_agent(fam, "eli") for fam in (small, *larges.values())}
    acked: dict[Fam, str] = {}
    steps = {
        "`ack`": acker,
        "`seen`": lambda fam: timed(partial(mail.seen, fam, "eli", acked[fam])),
        "Session append": lambda fam: timed(
            partial(sessions.append, agents[fam], stores.LONG_SESSION, "One more.")
        ),
    }
    for figure, step in steps.items():
        little, *big = medians(201, *(partial(step, fam) for fam in agents))
        for name, value in zip(larges, big, strict=True):
            against(f"{figure}, {name}", value, little, "small", 1.5)


def sending(small: Fam, larges: dict[str, Fam]) -> None:
    (root := small.root.with_name("sends")).mkdir()
    (root / "bare").mkdir()
    ada, names = stand_in_agent(Fam(root), "ada"), iter(range(10**6))
    (root / "fam.toml").write_text('roster = ["ada", "bo"]\n')

    def bare() -> None:
        fd = os.open(staged := f"{root}/tmp/{(name := next(names))}", os.O_WRONLY | os.O_CREAT)
        os.write(fd, b"x" * 250)
        os.fsync(fd)
        os.close(fd)
        os.rename(staged, f"{root}/bare/{name}")
        os.fsync(fd := os.open(f"{root}/bare", os.O_RDONLY))
        os.close(fd)
        os.write(fd := os.open(f"{root}/bare/log", os.O_WRONLY | os.O_APPEND | os.O_CREAT), b"x" * 150)
        os.close(fd)

    ours, theirs = medians(
        501, partial(timed, partial(mail.send, ada, "bo", {"text": "Please review it"})), partial(timed, bare)
    )
    against("Library send", ours, theirs, "bare write", 2)
