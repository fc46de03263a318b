"""What runs inside a cell: its first program, and the `famtui` that passes a command out through the door.

Both start with every command, so they import only what is built into Python.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys

DOOR = "FAMTUI_DOOR"
"""The variable that has the path of a run's socket."""
LISTENING, CALLING = b"L", b"C"
API = "--api"
CALLERS_FOLDER, LENT_FILE = "FAMTUI_CALLERS_FOLDER", "FAMTUI_LENT_FILE"
"""The variables from which the command outside learns of those."""


def needs_no_fam(words: list[str]) -> bool:
    """Such a command opens the paths that it is given, so it runs inside."""
    has_anchors = words[:1] == ["drift"] and any(word.startswith("--anchors") for word in words)
    return has_anchors or (
        words[:1] == ["contract"] and [word for word in words if word != "--"][1:2] == ["scan"]
    )


def _knock(door: str, kind: bytes, words: list[str], fds: list[int]) -> _socket.socket:
    (connection := _socket.socket(_socket.AF_UNIX)).connect(door)
    rights = b"".join(fd.to_bytes(4, sys.byteorder) for fd in fds)
    body = b"".join(os.fsencode(word) + b"\0" for word in words)
    connection.sendmsg([kind + len(body).to_bytes(4)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
    connection.sendall(body)
    return connection


def call(words: list[str], fds: list[int]) -> int:
    """Have famtui run this outside, on these files as its standard ones. Gives its exit status."""
    try:
        answer = _knock(os.environ[DOOR], CALLING, [os.getcwd(), *words], fds).recv(1)
    except OSError as error:
        os.write(fds[2], f"famtui: This sandbox's way to the fam is shut: {error.strerror}.\n".encode())
        return 1
    return answer[0] if answer else 1


def pass_out(words: list[str]) -> int:
    """A plan's file is opened here, and lent to the command."""
    named = (
        (word for word in words[2:] if os.path.isfile(word)) if words[:2] == ["plan", "load"] else iter(())
    )
    return call(words, [0, 1, 2, *(os.open(path, os.O_RDONLY) for path in list(named)[:1])])


def _listen(door: str, ports: list[str]) -> None:
    """The sockets are on the cell's own loopback, and are served from outside."""
    listeners = {}
    for port in ports:
        try:
            listeners[port] = _socket.socket()
            listeners[port].bind(("127.0.0.1", int(port)))
            listeners[port].listen(128)
        except OSError as error:
            del listeners[port]
            print(f"famtui: Port {port} can't be let into the sandbox: {error.strerror}.", file=sys.stderr)
    _knock(door, LISTENING, list(listeners), [each.fileno() for each in listeners.values()]).recv(1)


def _become(door: str, ports: str, *command: str) -> None:
    if ports:
        _listen(door, ports.split(","))
    if os.isatty(0):  # it is a pty of the cell's own
        import contextlib
        import fcntl
        import termios

        with contextlib.suppress(OSError):
            os.setsid()
        with contextlib.suppress(OSError):
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    os.closerange(3, 2**16)
    for number in (_signal.SIGTERM, _signal.SIGINT, _signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"Can't run {command[0]} in the sandbox: {error.strerror}.", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    _become(*sys.argv[1:])
