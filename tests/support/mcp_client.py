"""Real `famtui serve` processes, driven by the SDK's own client."""

import asyncio
import json
import os
import signal
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters, stdio_client

from support.terminal import EXECUTABLE, PATIENCE


class Server:
    def __init__(self, client, pid):
        self.client = client
        self.pid = pid

    async def call(self, tool, /, **arguments):
        """The record that a tool returns."""
        result = await self.client.call_tool(tool, arguments)
        (content,) = result.content
        assert not result.is_error, content.text
        return json.loads(content.text)

    async def refusal(self, tool, /, **arguments):
        """The text of a call that must be refused."""
        result = await self.client.call_tool(tool, arguments)
        (content,) = result.content
        assert result.is_error, content.text
        return content.text

    async def blocked(self, **arguments):
        """A `recv` that the server is now waiting in, as a task."""
        waiting = asyncio.create_task(self.call("recv", timeout_s=PATIENCE, **arguments))
        await asyncio.sleep(0)  # lets it be sent first; the server starts calls in order
        await self.call("whoami")
        assert not waiting.done(), waiting.result()
        return waiting

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)


@asynccontextmanager
async def server(cwd, env=None, command=(EXECUTABLE, "serve"), **options):
    """A connected server. It gets `env` and the SDK's few defaults, and must print no traceback."""
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "stderr"), "w+") as errors:
        pid = Path(folder, "pid")
        parameters = StdioServerParameters(
            command="sh",
            args=["-c", 'echo $$ > "$0"; exec "$@"', str(pid), *map(str, command)],
            cwd=cwd,
            env={name: str(value) for name, value in (env or {}).items()},
        )
        transport = stdio_client(parameters, errlog=errors)
        async with Client(transport, read_timeout_seconds=2 * PATIENCE, **options) as client:
            yield Server(client, int(pid.read_text()))
        errors.seek(0)
        assert "Traceback" not in (printed := errors.read()), printed


async def eventually(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.01)
