"""Servers on a test's own loopback: a package mirror, and a company's proxy that also stands in for TLS hosts."""

import fcntl
import json
import socket
import ssl
import struct
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PUBLIC = "192.31.196.77"
_SET_ADDRESS = 0x8916


def add_public_address():
    """To loopback, in the tests' own network namespace."""
    with socket.socket() as probe:
        fcntl.ioctl(
            probe, _SET_ADDRESS, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(PUBLIC))
        )


@contextmanager
def _serving(handler, address, **state):
    with ThreadingHTTPServer((address, 0), handler) as server:
        vars(server).update(
            state, asked=[], host=f"{address}:{server.server_port}", handle_error=lambda *_: None
        )
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Files(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path)

    def log_message(self, *_):
        pass

    def end_headers(self):
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()


def files_at(folder, address="127.0.0.1"):
    return _serving(partial(_Files, directory=folder), address)


def certificate(*hosts):
    """The paths of an authority's certificate, and of one for these hosts with its key."""
    authority, own = Path.home() / "authority.pem", Path.home().with_name("server.pem")
    key, making = (
        own.with_name("authority.key"),
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"],
    )
    names = ",".join(f"DNS:{host}" for host in hosts)
    signed = [
        "-CA",
        authority,
        "-CAkey",
        key,
        "-addext",
        f"subjectAltName={names}",
        "-addext",
        "basicConstraints=CA:FALSE",
    ]
    for more in (
        ["-subj", "/CN=Made-up authority", "-keyout", key, "-out", authority],
        ["-subj", "/CN=server", "-keyout", own, "-out", own, *signed],
    ):
        subprocess.run([*making, *more], check=True, capture_output=True)
    return authority, own


class _Company(BaseHTTPRequestHandler):
    """It answers every request itself, with `answer(host, path, headers, body)`."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.server.asked.append((self.path, self.headers["Proxy-Authorization"]))
        self.send_response(200)
        self.end_headers()
        (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(self.server.certificate)
        with context.wrap_socket(self.connection, server_side=True) as inner:
            _Company(inner, self.client_address, self.server)
        self.close_connection = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, answer = self.server.answer(self.headers["Host"], self.path, self.headers, body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET


def company_proxy(answer, own_certificate):
    return _serving(_Company, "127.0.0.1", answer=answer, certificate=own_certificate)
