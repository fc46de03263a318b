"""Agents that speak the Agent Client Protocol. They decide what to ask about, so they run only in the sandbox."""

import os
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.loops.launch import Needs, Parser, Talker
from famstore.permissions.autonomy import Grants
from famstore.programs import ACP
from famstore.runs.events import Called
from famstore.runs.payers import Payer
from famstore.sandbox import access
from famstore.sandbox.cell import readable
from famtui.programs.acp_stream import Stream
from famtui.programs.base import NO_COMMAND, Program, Trust, Wake
from famtui.programs.site import Config, Site


class AcpProgram(Program):
    """It is given famtui's server in the conversation, so it needs no file and no trust."""

    by_hand = ""
    starts_servers_first = True
    """It is known to do so before it is prompted."""
    stream = Stream

    def parser(self, wake: Wake) -> Parser:
        return self.stream(wake, self.title)

    def configs(self, site: Site) -> list[Config]:
        return []

    def trust(self, site: Site, grants: Grants) -> Trust | None:
        return None

    def call_in(self, tool: str, arguments: Json, cwd: str) -> Called:
        return Called("", "other", tool)

    def why_not(self, top: Path, is_confined: bool, args: Sequence[str]) -> Refused | None:
        if not self.executable:
            return Refused(NO_COMMAND)
        if is_confined:
            return None
        return Refused(
            f"{self.title} runs only in the sandbox, which is off.",
            remedy="Turn it on with `famtui config`, or name another program.",
        )

    def talker(self, wake: Wake, prompt: str) -> Talker:
        from famtui.programs.acp_client import Client  # the protocol's schema is slow to import

        return lambda run, env: partial(Client(wake, run, env, self.starts_servers_first).talk, prompt)


class AnyAgent(AcpProgram):
    """famtui knows nothing of its files, hosts or prices."""

    name, title, package, oldest = ACP, "The ACP agent", "", ()
    counts_tokens = opens = starts_servers_first = False

    def __init__(self, command: Sequence[str] = ()) -> None:
        self._command = [*map(os.path.expanduser, command[:1]), *command[1:]]

    @property
    def executable(self) -> str:
        return "".join(self._command[:1])

    def command(self, wake: Wake) -> list[str]:
        return [*self._command, *wake.args]

    def needs(self, wake: Wake) -> Needs:
        return Needs(
            mounts=readable(*access.of_program(self.executable)), command=shlex.join(self.command(wake))
        )

    def payer(self, top: Path | None, args: Sequence[str]) -> Payer:
        return Payer(name="an account that famtui can't identify", program=self.name)


PROGRAM = AnyAgent()
