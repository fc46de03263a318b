"""The outside of a cell's one socket. It takes the cell's listening ports, and for a run its `famtui` commands."""

import os
import select
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from famstore.disk import files
from famstore.sandbox import inside, proxy

PROXY_PORT = 31280
_LONGEST, _MOST_FILES, _MOST_AT_ONCE = 2**22, 64, 512
Broker = Callable[[list[str], list[int], Callable[[], bool]], int]
"""Takes a command's folder and words, its files, and a way to ask whether its caller still waits."""


def _waits(caller: socket.socket) -> bool:
    (watch := select.poll()).register(caller, select.POLLIN)
    return not watch.poll(0)


class Doors(ExitStack):
    def __init__(self, gate: proxy.Gate, broker: Broker | None = None) -> None:
        super().__init__()
        self._gate, self._broker, self._has_ports = gate, broker, False
        self._open: set[socket.socket] = set()
        self._calls: list[threading.Thread] = []
        self.ports = [PROXY_PORT, *proxy.local_ports(gate.hosts)]
        with files.explained("make a folder in", "/tmp"):  # a socket's path must be short
            self.folder = Path(
                os.path.realpath(self.enter_context(TemporaryDirectory(prefix="famtui-door-", dir="/tmp")))
            )
            self.callback(self._shut)
            (door := socket.socket(socket.AF_UNIX)).bind(str(self.folder / "door"))
            door.listen(128)
        self._serve(door, self._answer)

    def proxy_on_this_machine(self) -> int:
        """For a sandbox that has no loopback of its own. Gives the port."""
        self._serve(listener := socket.create_server(("127.0.0.1", 0)), self._proxy)
        return int(listener.getsockname()[1])

    def _shut(self) -> None:
        for each in list(self._open):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._open.clear()
        for call in self._calls:
            call.join(10)

    def _serve(self, listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
        def one(client: socket.socket) -> None:
            with client, suppress(OSError):
                handle(client)
            self._open.discard(client)

        def accept() -> None:
            with listener, suppress(OSError):
                (watch := select.poll()).register(listener, select.POLLIN)
                while listener in self._open:  # on macOS, shutting a listener wakes nobody
                    if watch.poll(1000):
                        client = listener.accept()[0]
                        if len(self._open) > _MOST_AT_ONCE:
                            client.close()
                            continue
                        self._open.add(client)
                        threading.Thread(target=one, args=(client,), daemon=True).start()

        self._open.add(listener)
        threading.Thread(target=accept, name="door", daemon=True).start()

    def _proxy(self, client: socket.socket) -> None:
        proxy.Handler(client, self._gate)

    def _forward(self, port: int, client: socket.socket) -> None:
        with socket.create_connection(("localhost", port), 30) as far:
            proxy.join(client, far)

    def _answer(self, caller: socket.socket) -> None:
        head, fds, _, _ = socket.recv_fds(caller, 5, _MOST_FILES)
        with ExitStack() as given, caller.makefile("rb") as stream:
            for fd in fds:
                given.callback(os.close, fd)
            words = [
                os.fsdecode(each)
                for each in stream.read(min(int.from_bytes(head[1:]), _LONGEST)).split(b"\0")[:-1]
            ]
            if head[:1] == inside.LISTENING and not self._has_ports:  # before any of the agent's code has run
                self._has_ports = True
                for port, fd in zip(map(int, words), fds, strict=True):
                    handle = self._proxy if port == PROXY_PORT else partial(self._forward, port)
                    self._serve(socket.socket(fileno=os.dup(fd)), handle)
            elif head[:1] == inside.CALLING and self._broker and words and len(fds) >= 3:
                self._calls = [*filter(threading.Thread.is_alive, self._calls), threading.current_thread()]
                caller.sendall(bytes([self._broker(words, fds, partial(_waits, caller)) % 256]))
