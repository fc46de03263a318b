"""A cell's only way to the network: an HTTP proxy that asks a `Gate` about each host."""

import base64
import ipaddress
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass

_PATIENCE, _MOST_NAMED = 30, 20
LOOPBACK = ("localhost", "127.0.0.1", "::1")
EVERY_PUBLIC_HOST = "*"
Turn = Callable[[], AbstractContextManager[bool]]
"""Held for a connection to one host. False closes it before anything is sent."""


def name_of(host: str, port: int) -> str:
    """As the settings would have it. A bare name stands for the web's two ports."""
    host = f"[{host}]" if ":" in host else host
    return host if port in (80, 443) else f"{host}:{port}"


def local_ports(hosts: Iterable[str]) -> list[int]:
    parts = (each.rpartition(":") for each in hosts)
    return sorted({int(port) for host, _, port in parts if host.strip("[]") in LOOPBACK and port.isdecimal()})


def _looked_up(host: str, port: int) -> list[str]:
    return [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


class Gate:
    """A host that is named may have any address. One that only a pattern or `learned` lets in must be public."""

    def __init__(
        self,
        hosts: Iterable[str],
        learned: Iterable[str] = (),
    ) -> None:
        self.hosts, self._learned = [each.lower() for each in hosts], set(learned)
        self.ask: Callable[[str], bool] = lambda name: False
        self.turns: dict[str, Turn] = {}
        self.reached: set[str] = set()
        self.refused: dict[str, None] = {}

    def is_named(self, host: str, port: int) -> bool:
        return not {name_of(host, port), f"{host}:{port}"}.isdisjoint(self.hosts)

    def is_covered(self, host: str, port: int) -> bool:
        patterns = (each for each in self.hosts if "*" in each)
        name = name_of(host, port)
        return name in self._learned or any(fnmatchcase(name, each) for each in patterns)

    def is_a_mirror(self, addresses: Iterable[str], port: int) -> bool:
        """Whether these lead where a named host does. A private mirror often answers to several names."""
        named = set[str]()
        for each in (
            each for each in self.hosts if ":" not in each and "*" not in each and port in (80, 443)
        ):
            with suppress(OSError):
                named.update(_looked_up(each, port))
        return all(each in named and not ipaddress.ip_address(each).is_loopback for each in addresses)

    def asks(self, name: str) -> bool:
        """Whether the operator has let it in since."""
        if name in self.refused or len(self.refused) < _MOST_NAMED:
            if self.ask(name):
                self.hosts.append(name)
                self.refused.pop(name, None)
                return True
            self.refused[name] = None
        return False


def _is_public(address: str) -> bool:
    found = ipaddress.ip_address(address.partition("%")[0])
    return (getattr(found, "ipv4_mapped", None) or found).is_global


def _pump(read: Callable[[int], bytes], sink: socket.socket) -> None:
    with suppress(OSError, ValueError):
        while data := read(2**16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def join(near: socket.socket, far: socket.socket, read: Callable[[int], bytes] | None = None) -> None:
    """Pass bytes both ways, until both ends have finished."""
    for end in (near, far):
        end.settimeout(None)
        with suppress(OSError):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    (outward := threading.Thread(target=_pump, args=(read or near.recv, far), daemon=True)).start()
    _pump(far.recv, near)
    outward.join()


def _operators_proxy(host: str, port: int, scheme: str) -> SplitResult | None:
    proxies = getproxies_environment()
    url = proxies.get(scheme) or proxies.get("all")
    if not url or host in LOOPBACK or proxy_bypass(f"{host}:{port}"):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


@contextmanager
def _through(proxy: SplitResult) -> Iterator[tuple[socket.socket, list[str]]]:
    """A connection to the operator's own proxy, and the header with their password for it."""
    is_secure, secret = (
        proxy.scheme == "https",
        f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}",
    )
    far = socket.create_connection((proxy.hostname, proxy.port or (443 if is_secure else 80)), _PATIENCE)
    if is_secure:
        import ssl

        far = ssl.create_default_context().wrap_socket(far, server_hostname=proxy.hostname)
    with far:
        yield (
            far,
            [f"Proxy-Authorization: Basic {base64.b64encode(secret.encode()).decode()}"]
            * bool(proxy.username),
        )


def _connect(addresses: Iterable[str], port: int) -> socket.socket:
    error = OSError("it has no address")
    for address in addresses:
        try:
            return socket.create_connection((address, port), _PATIENCE)
        except OSError as failure:
            error = failure
    raise error


class Handler(BaseHTTPRequestHandler):
    """One connection, and one request or tunnel on it."""

    error_message_format, error_content_type = "%(explain)s\n", "text/plain"

    def __init__(self, client: socket.socket, gate: Gate) -> None:
        self._gate = gate
        super().__init__(client, ("", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: object) -> None:
        """What it refused is in the gate."""

    def _addresses(self, host: str, port: int, is_proxied: bool) -> list[str] | None:
        """None if it is refused. The addresses that were judged are the ones that are used."""
        gate = self._gate
        is_named = gate.is_named(host, port)
        if not (is_named or gate.is_covered(host, port)) and not (is_named := gate.asks(name_of(host, port))):
            return None
        try:
            found = _looked_up(host, port)
        except OSError:
            if not is_proxied:  # behind a company's proxy, only that can look up the world's names
                raise
            found = []
        return (
            found
            if is_named
            or all(map(_is_public, found))
            or gate.is_a_mirror(found, port)
            or gate.asks(name_of(host, port))
            else None
        )

    def _head(self, url: SplitResult, for_a_proxy: list[str] | None) -> bytes:
        target = self.path if for_a_proxy is not None else url._replace(scheme="", netloc="").geturl() or "/"
        headers = [
            f"{name}: {value}"
            for name, value in self.headers.items()
            if not name.lower().startswith(("proxy-", "connection", "host"))
        ]
        ending = (
            []
            if self.command == "CONNECT"
            else [f"Connection: {'upgrade' if 'Upgrade' in self.headers else 'close'}"]
        )
        first = (f"{self.command} {target} {self.request_version}", f"Host: {url.netloc.rpartition('@')[2]}")
        return "\r\n".join([*first, *headers, *(for_a_proxy or []), *ending, "", ""]).encode("latin-1")

    def _relay(self, url: SplitResult, host: str, port: int) -> None:
        is_a_tunnel, name = self.command == "CONNECT", name_of(host, port)
        proxy = _operators_proxy(host, port, "https" if is_a_tunnel else "http")
        if (addresses := self._addresses(host, port, bool(proxy))) is None:
            why = f"The sandbox does not allow {name}. Only the operator can let it in, so go on without it."
            self.send_error(403, "Not allowed by famtui", why)
            return
        with self._gate.turns.get(host, lambda: nullcontext(True))() as may_go:
            if not may_go:
                self.send_error(503, "Try again", "The login has just been renewed.")
            elif proxy:
                with _through(proxy) as (far, password):
                    far.sendall(self._head(url, password))
                    self._gate.reached.add(name)
                    join(self.connection, far, self.rfile.read1)
            else:
                with _connect(addresses, port) as far:
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n") if is_a_tunnel else far.sendall(
                        self._head(url, None)
                    )
                    self._gate.reached.add(name)
                    join(self.connection, far, self.rfile.read1)

    def _serve(self) -> None:
        try:
            url = urlsplit(f"//{self.path}" if self.command == "CONNECT" else self.path)
            host, port = (url.hostname or "").rstrip("."), url.port or 80
            if not (0 < len(host) < 254 and host.isascii() and all(c.isalnum() or c in ".-_:" for c in host)):
                raise ValueError("it names no host")
            self._relay(url, host, port)
        except ValueError as error:
            self.send_error(400, "Bad request", f"That is no request for a proxy: {error}.")
        except OSError as error:
            self.send_error(502, "Bad gateway", f"The host can't be reached: {error}.")

    do_CONNECT = do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve
