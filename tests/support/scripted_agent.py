"""An agent for `loop --exec`. It takes its turn in a session through the real MCP server, and sends no mail."""

import json
import subprocess
import sys

ROUNDS, ORDER = 3, ["ada", "bo"]


class Tools:
    """Plain JSON-RPC, since the SDK takes longer to import than a turn takes."""

    def __init__(self, server):
        self._server = server
        hello = {"protocolVersion": "2025-06-18", "clientInfo": {"name": "script", "version": "1"}}
        self._ask("initialize", capabilities={}, **hello)
        self._write(method="notifications/initialized")

    def _write(self, **fields):
        print(json.dumps({"jsonrpc": "2.0", **fields}), file=self._server.stdin, flush=True)

    def _ask(self, method, **params):
        self._write(id=method, method=method, params=params)
        return json.loads(self._server.stdout.readline())["result"]

    def call(self, name, **arguments):
        result = self._ask("tools/call", name=name, arguments=arguments)
        assert not result.get("isError"), result
        return json.loads(result["content"][0]["text"])


def take_turn(tools, session):
    me = tools.call("whoami")["actor"]
    said = len(tools.call("session_read", session=session)) - 1
    number, whose = said // 2 + 1, ORDER[said % 2]
    if whose == me and number <= ROUNDS:
        tools.call("session_append", session=session, body=f"Round {number}")
    elif whose == me and number == ROUNDS + 1:
        tools.call("session_append", session=session, body="Tokens it is", kind="closeout")


if __name__ == "__main__":
    sessions = {json.loads(line)["payload"]["session"] for line in sys.stdin}
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.argv[1], "serve"], stdin=pipe, stdout=pipe, text=True) as server:
        tools = Tools(server)
        for session in sessions:
            take_turn(tools, session)
