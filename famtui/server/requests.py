"""The server's input, a line at a time. A request that is too large or too deep is never parsed."""

import json
import re
import sys
from contextlib import suppress
from io import TextIOBase

from famstore.disk import codec

LONGEST = 8 * 2**20
"""A payload of 1 MiB fits however it is escaped."""
REFUSED = "famtui/refused"
"""The tool that stands in for such a request. Its one argument is the cause."""
_DEEPEST = 2 * codec.MAX_DEPTH
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[^"\\\x00-\x1f]{0,200}")'
_VERSION = "io.modelcontextprotocol/protocolVersion"
_PIECE, _END = 2**16, 4000


def _is_too_deep(line: bytes) -> bool:
    if line.count(b"[") + line.count(b"{") <= _DEEPEST:
        return False
    depth = 0
    for bracket in re.sub(_STRING + rb'|[^\[\]{}"]++|"', b"", line):
        if (depth := depth + (1 if bracket in b"[{" else -1)) > _DEEPEST:
            return True
    return False


def _envelope(piece: bytes) -> dict[str, object]:
    """Newer versions of the protocol want each request's own `_meta`."""
    text = piece.decode(errors="replace")
    for found in re.finditer(r'"_meta"\s*:\s*(?={)', text):
        with suppress(ValueError, RecursionError):
            if _VERSION in (meta := json.JSONDecoder().raw_decode(text, found.end())[0]):
                return {"_meta": meta}
    return {}


def _refusal(start: bytes, end: bytes, cause: str) -> str:
    """Clients put the id before the parameters, or last. With none, there is nobody to answer."""
    found = re.search(_ID, start.partition(b'"params"')[0]) or re.search(_ID + rb"[^{}]*}\s*$", end)
    params = {"name": REFUSED, "arguments": {"cause": cause}} | _envelope(end) | _envelope(start)
    call = {"jsonrpc": "2.0", "method": "tools/call", "params": params}
    return json.dumps(call | {"id": json.loads(found[1].decode(errors="replace"))} if found else call) + "\n"


class Requests(TextIOBase):
    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        stdin = sys.stdin.buffer
        line = stdin.readline(LONGEST + 1)
        if len(line) > LONGEST:
            end = line[-_PIECE:]
            while not end.endswith(b"\n") and (more := stdin.readline(_PIECE)):
                end = end[-_END:] + more
            return _refusal(line[:_PIECE], end[-_END:], str(codec.too_large("request's data")))
        if _is_too_deep(line):
            cause = f"The request is nested deeper than the limit of {codec.MAX_DEPTH} levels. Flatten it."
            return _refusal(line[:_PIECE], line[-_END:], cause)
        return line.decode(errors="replace")
