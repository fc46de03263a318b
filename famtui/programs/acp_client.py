"""famtui's side of the Agent Client Protocol, for one run: open the conversation, prompt, and answer requests.

All that the agent sends is passed on to `acp_stream`, with notes of what this side has found.
"""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast

import acp
from acp import schema
from pydantic import ValidationError

from famstore.disk import codec, files, jsonl
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import settings
from famstore.loops import held_calls, status
from famstore.permissions.autonomy import parts
from famstore.runs.events import Called
from famtui.programs import acp_stream
from famtui.programs.acp_stream import Calls, Note
from famtui.programs.base import Wake, as_text
from famtui.programs.site import SERVER, own_command

_GREETS_WITHIN, _SERVED_WITHIN, _MAY_BE_SERVED_WITHIN = 120.0, 60.0, 3.0
_HARMLESS = ("read", "search", "think")
logging.getLogger("acp").addHandler(logging.NullHandler())  # it logs each message that is newer than it is


class _Pipes:
    """The library's transport. A line that is no message is passed on, and not answered."""

    def __init__(
        self, to_agent: IO[bytes], from_agent: IO[bytes], hear: Callable[[bytes, Any], None]
    ) -> None:
        self._to_agent, self._hear = to_agent, hear
        self._loop, self._messages = asyncio.get_running_loop(), asyncio.Queue[Json | None]()
        threading.Thread(target=self._read, args=(os.dup(from_agent.fileno()),), daemon=True).start()

    def _read(self, fd: int) -> None:
        with open(fd, "rb") as pipe, suppress(RuntimeError):  # the conversation is over
            while line := pipe.readline(files.MAX_RECORD):
                self._loop.call_soon_threadsafe(self._take, line)
            self._loop.call_soon_threadsafe(self._messages.put_nowait, None)

    def _take(self, line: bytes) -> None:
        self._hear(line, message := jsonl.parsed(line))
        if isinstance(message, dict):
            self._messages.put_nowait(message)

    async def send(self, message: Json) -> None:
        await asyncio.to_thread(files.write_all, self._to_agent.fileno(), codec.encode(message) + b"\n")

    async def receive(self) -> Json | None:
        return await self._messages.get()

    async def close(self) -> None:
        """Its pipes are the supervisor's."""


class Client:
    def __init__(self, wake: Wake, run: str, env: dict[str, str], starts_servers_first: bool) -> None:
        self._wake, self._run, self._starts_servers_first = wake, run, starts_servers_first
        command, *args = own_command()
        variables = [schema.EnvVariable(name=name, value=value) for name, value in env.items()]
        ours = schema.McpServerStdio(name=SERVER, command=command, args=[*args, "serve"], env=variables)
        self._where: Json = {"cwd": str(wake.place.top), "mcp_servers": [] if wake.only_reads else [ours]}
        self._calls, self._step, self._is_over = Calls(), acp_stream.STARTING, False
        self._pass_on: Callable[[bytes], None] = lambda line: None

    def talk(
        self, prompt: str, to_agent: IO[bytes], from_agent: IO[bytes], pass_on: Callable[[bytes], None]
    ) -> None:
        self._pass_on = pass_on
        try:
            asyncio.run(self._converse(prompt, to_agent, from_agent))
        finally:
            self._is_over = True

    def _note(self, what: str, words: str = "", **more: Any) -> None:
        self._pass_on(codec.encode(Note(what, words, step=self._step, **more)))

    def _hear(self, line: bytes, message: Any) -> None:
        """A conversation that is loaded is first played back, which is no part of this run."""
        is_an_update = isinstance(message, dict) and "method" in message
        if self._step == acp_stream.PROMPTING or not is_an_update:
            self._calls.take(message)
            self._pass_on(line)

    async def _converse(self, prompt: str, to_agent: IO[bytes], from_agent: IO[bytes]) -> None:
        pipes = _Pipes(to_agent, from_agent, self._hear)
        try:
            async with acp.connect_to_agent(
                cast(acp.Client, self), pipes, use_unstable_protocol=True
            ) as agent:
                session = await self._open(agent)
                if not await self._is_served() and self._starts_servers_first:
                    return self._note(acp_stream.NO_SERVER)
                self._step = acp_stream.PROMPTING
                answer = await agent.prompt(
                    session_id=session, prompt=[schema.TextContentBlock(type="text", text=prompt)]
                )
                self._note(acp_stream.ENDED, answer.stop_reason)
        except acp.RequestError as error:
            details = error.data.get("details", error.data) if isinstance(error.data, dict) else error.data
            self._note(
                acp_stream.FAILED, ": ".join(filter(None, [str(error), as_text(details)])), code=error.code
            )
        except ValidationError as error:
            self._note(acp_stream.FAILED, f"its {error.title} is not as the protocol has it")
        except TimeoutError:
            self._note(
                acp_stream.FAILED, "it did not answer in ACP. Its command may lack an argument for that"
            )
        except ConnectionError:
            pass  # its exit status and its errors say why

    async def _open(self, agent: Any) -> str:
        hello = await asyncio.wait_for(
            agent.initialize(protocol_version=acp.PROTOCOL_VERSION), _GREETS_WITHIN
        )
        if hello.protocol_version != acp.PROTOCOL_VERSION:
            raise acp.RequestError(
                0,
                f"it speaks version {hello.protocol_version} of ACP, and famtui version {acp.PROTOCOL_VERSION}",
            )
        can = hello.agent_capabilities or schema.AgentCapabilities()
        resumes = can.session_capabilities and can.session_capabilities.resume is not None
        take_up = agent.resume_session if resumes else agent.load_session if can.load_session else None
        if take_up and (session := self._wake.resume):
            self._step = acp_stream.RESUMING
            await take_up(session_id=session, **self._where)
        else:
            session = (await agent.new_session(**self._where)).session_id
        self._note(acp_stream.BEGAN, session if take_up else acp_stream.NOT_KEPT)
        return session

    async def _is_served(self) -> bool:
        """An agent whose server fails to start says nothing of that, and answers without famtui's tools."""
        fam, name = self._wake.agent.fam, self._wake.agent.name
        deadline = time.monotonic() + (
            _SERVED_WITHIN if self._starts_servers_first else _MAY_BE_SERVED_WITHIN
        )
        while (
            not (is_served := self._wake.only_reads or status.was_served(fam, name))
            and time.monotonic() < deadline
        ):
            await asyncio.sleep(0.05)
        return is_served

    def _objection(self, call: Called, kind: str | None) -> str:
        grants, agent = self._wake.grants, self._wake.agent
        commands = parts(call.subject) if call.kind == "command" else []
        is_listed = commands and all(settings.is_plain(each) and grants.allows(each) for each in commands)
        if (
            grants.is_free
            or is_listed
            or call.kind == "famtui"
            or (call.kind == "other" and kind in _HARMLESS)
        ):
            return ""
        try:
            patience = settings.load(agent.fam).loop.ask_wait
            return held_calls.ask(agent, call, "", self._run, patience, is_over=lambda: self._is_over)
        except Refused as refusal:
            return str(refusal)

    async def request_permission(
        self,
        options: list[schema.PermissionOption],
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        """Never for always: the agent would keep that."""
        call, answer = self._calls.of(tool_call.tool_call_id), asyncio.get_running_loop().create_future()

        def give(objection: str) -> None:
            if not answer.done():
                answer.set_result(objection)

        def ask() -> None:  # in a thread that the run's end need not wait for
            objection = self._objection(call, self._calls.kind_of(call.id))
            with suppress(RuntimeError):
                answer.get_loop().call_soon_threadsafe(give, objection)

        threading.Thread(target=ask, daemon=True).start()
        if objection := await answer:
            self._note(acp_stream.DENIED, objection, call=call.id)
        for option in (
            each for each in options if each.kind == ("reject_once" if objection else "allow_once")
        ):
            chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        """It has been passed on as it came."""
