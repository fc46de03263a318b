"""Reads what Codex prints and records in a run, as events and an outcome."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from msgspec import Struct, convert
from msgspec.structs import replace

from famstore.disk import codec, jsonl
from famstore.disk.codec import Json, shaped
from famstore.errors import Damaged
from famstore.fam import repo
from famstore.fam.names import is_name
from famstore.loops import outcomes
from famstore.loops.launch import Parser
from famstore.permissions.autonomy import MAIL
from famstore.runs.events import Billed, Called, Denied, Event, Retrying, Returned, Said, Started, Used
from famstore.runs.payers import OVERAGE
from famtui.programs.base import Wake, as_text, home, recorded_since, stamp
from famtui.programs.site import SERVER

ROLLOUT = "sessions/*/*/*/rollout-*-{}.jsonl"
_BLOCKED = "Read-only file system"


class _Error(Struct):
    message: str = ""


class _Change(Struct):
    path: str


class _Item(Struct):
    id: str = ""
    type: str = ""
    status: str = ""
    text: str = ""
    command: str = ""
    aggregated_output: str = ""
    exit_code: int | None = None
    changes: list[_Change] = []
    server: str = ""
    tool: str = ""
    arguments: Any = None
    result: Json | None = None
    error: _Error | None = None


class _Usage(Struct):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    output_tokens: int = 0

    def used(self, model: str) -> Used:
        counts = (self.input_tokens, self.cached_input_tokens, self.output_tokens)
        return Used(*counts, model=model, tokens_stored=self.cache_write_input_tokens)


class _Window(Struct):
    used_percent: float = 0
    resets_at: float | None = None


class _Credits(Struct):
    has_credits: bool = False
    unlimited: bool = False


class _Limits(Struct):
    primary: _Window | None = None
    secondary: _Window | None = None
    credits: _Credits | None = None

    def billed(self) -> Billed:
        """Past a limit it goes on with the account's credits, if there are any."""
        windows = [each for each in (self.primary, self.secondary) if each]
        full = [each.resets_at or 0 for each in windows if each.used_percent >= 100]
        buys = bool(full and self.credits and self.credits.has_credits and not self.credits.unlimited)
        return Billed(
            OVERAGE * buys, max(full or [each.resets_at or 0 for each in windows[:1]] or [0]), bool(full)
        )


class _Payload(Struct):
    type: str = ""
    call_id: str = ""
    input: str = ""
    arguments: Any = ""
    output: Any = ""
    model: str = ""
    usage: _Usage | None = None
    session_id: str = ""
    """A sub-agent has its parent's."""
    response_id: str = ""
    rate_limits: _Limits | None = None


class _Record(Struct):
    timestamp: str
    type: str
    payload: _Payload


class _Ran(Struct):
    output: str
    exit_code: int = 0


def words_of(command: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(command)
    return []


def _unwrapped(command: str) -> str:
    """It reports the login shell that ran the command."""
    match words_of(command):
        case [_, "-lc" | "-c", inner]:
            return inner
    return command


def _blocked(command: str, output: str) -> str:
    """The line in which a failed command met the sandbox, unless the command itself could have printed it."""
    line = re.search(rf"^.*: {_BLOCKED}.*$", output[-4000:], re.MULTILINE)
    return line[0] if line and _BLOCKED not in command else ""


_rollouts: dict[tuple[Path, str], Path] = {}


def _rollout(thread: str, own_home: Path | None) -> Path | None:
    folder = own_home / ".codex" if own_home else codex_home()
    if (key := (folder, thread)) not in _rollouts and is_name(thread):
        _rollouts.update((key, path) for path in folder.glob(ROLLOUT.format(thread)))
    return _rollouts.get(key)


def _rollouts_from(thread: str, own_home: Path | None) -> Iterator[Path]:
    """The conversation's file, and those of its day or later. Each sub-agent has one of its own."""
    if first := _rollout(thread, own_home):
        for day in first.parents[3].glob("*/*/*"):
            yield from day.glob("rollout-*.jsonl") if day >= first.parent else ()


def records_of(thread: str, containing: str, own_home: Path | None) -> Iterator[_Record]:
    """From the conversation's own file, newest first."""
    if path := _rollout(thread, own_home):
        for fields in jsonl.newest_first(path, containing.encode()):
            with suppress(Damaged):
                yield shaped(fields, _Record)


def _failed_outputs(result: _Payload) -> Iterator[str]:
    """A result is JSON if the model ran the command from code, and text if it called the tool."""
    for block in result.output if isinstance(result.output, list) else [{"text": result.output}]:
        text = as_text([block])
        try:
            ran = shaped(codec.decode_object(text.encode(errors="replace")), _Ran)
            yield from [ran.output] if ran.exit_code else []
        except Damaged:
            yield from [] if "exited with code 0" in text else [text]


def _command_in(call: _Payload) -> str:
    source = call.input or as_text(call.arguments)
    with suppress(ValueError):
        if found := re.search(r"""\bcmd"?\s*:\s*("(?:[^"\\]|\\.)*")""", source):
            return str(json.loads(found[1]))
    return source


def _called(item: _Item) -> Called | None:
    match item.type:
        case "command_execution":
            return Called(item.id, "command", "shell", _unwrapped(item.command))
        case "file_change":
            return Called(item.id, "edit", "apply_patch", ", ".join(change.path for change in item.changes))
        case "mcp_tool_call":
            kind: Any = "famtui" if item.server == SERVER else "other"
            return Called(item.id, kind, f"{item.server}.{item.tool}", as_text(item.arguments))
    return None


class Stream(Parser):
    wording = (
        (outcomes.CONVERSATION, r"ran out of room in the model's context|no rollout found|thread not found"),
        (outcomes.BUSY, r"already has an active writer"),
        (
            outcomes.SETUP,
            r"required MCP servers failed|unexpected argument|Error loading config|Not inside a trusted",
        ),
        (outcomes.LOGIN, r"unexpected status 40[13]|Missing environment variable|could not be refreshed"),
        (
            outcomes.OUTAGE,
            r"status:? 5\d\d|experiencing high demand|stream disconnected|error sending request",
        ),
    )

    def __init__(self, wake: Wake, model: str) -> None:
        self._top, self._home = wake.place.top, wake.home
        self._model = model
        self._may_edit = wake.grants.level != MAIL
        self._thread = ""
        self._began = stamp()
        self._reported: set[tuple[str, str]] = set()
        self._begun: set[str] = set()
        self._end: outcomes.Outcome | None = None

    def parse(self, fields: Json) -> Iterator[Event]:
        match fields.get("type"):
            case "thread.started":
                self._thread = convert(fields.get("thread_id"), str)
                yield Started(self._thread)
            case "item.started" if call := _called(convert(fields.get("item"), _Item)):
                self._begun.add(call.id)
                yield call
            case "item.completed":
                yield from self._completed(convert(fields.get("item"), _Item))
            case "error":
                yield Retrying(shaped(fields, _Error).message)
            case "turn.failed":
                self._end = outcomes.Outcome(outcomes.OTHER, convert(fields.get("error"), _Error).message)
            case "turn.completed":
                self._end = outcomes.Outcome()
                usage = convert(fields.get("usage"), _Usage)
                yield replace(usage.used(self._model), running_total="tokens")

    def _completed(self, item: _Item) -> Iterator[Event]:
        if item.type == "agent_message":
            yield Said(item.text)
        elif call := _called(item):
            yield from [] if item.id in self._begun else [call]
            self._begun.discard(item.id)
            if reason := self._refusal(item):
                self._reported.add((call.subject, reason))
                yield Denied(item.id, reason)
            else:
                output = item.error.message if item.error else as_text((item.result or {}).get("content"))
                yield Returned(item.id, item.status == "completed", item.aggregated_output or output)

    def _refusal(self, item: _Item) -> str:
        """It has no event for one. These are the failures that only its sandbox makes."""
        if item.status == "completed" or self._home:
            return ""
        if item.status == "declined" or (item.type == "command_execution" and item.exit_code is None):
            return "It asked to go outside its sandbox."
        places = [repo.real(self._top / change.path) for change in item.changes]
        inside = (p.is_relative_to(self._top) and not p.is_relative_to(self._top / ".codex") for p in places)
        if places and not (self._may_edit and all(inside)):
            return "The file is outside what its sandbox may write."
        return _blocked(item.command, item.aggregated_output)

    def _ours(self, containing: str) -> Iterator[_Record]:
        return takewhile(
            lambda record: record.timestamp >= self._began, records_of(self._thread, containing, self._home)
        )

    def used_so_far(self) -> list[Used]:
        """Its stream has only the conversation's totals, at the very end, and no model."""
        found = {}
        for fields in recorded_since(
            self._began, _rollouts_from(self._thread, self._home), '"token_usage_record"'
        ):
            with suppress(Damaged):
                if (one := shaped(fields, _Record).payload).usage and one.session_id == self._thread:
                    found[one.response_id or repr(fields)] = one.usage.used(one.model)
        return list(found.values())

    def afterwards(self) -> Iterator[Event]:
        """A command that the sandbox stops at once has no event at all, but is in the conversation's file."""
        limits = (record.payload.rate_limits for record in self._ours('"rate_limits"'))
        yield from (each.billed() for each in islice(filter(None, limits), 1))
        ours = iter(()) if self._home else self._ours(_BLOCKED)
        results = [
            record.payload for record in islice(ours, 100) if record.payload.type.endswith("_call_output")
        ]
        for result in reversed(results):
            about = (record.payload for record in records_of(self._thread, result.call_id, self._home))
            command = next((_command_in(call) for call in about if call.type.endswith("_call")), "")
            reasons = (_blocked(command, output) for output in _failed_outputs(result))
            if (reason := next(filter(None, reasons), "")) and (command, reason) not in self._reported:
                yield Called(result.call_id, "command", "shell", command)
                yield Denied(result.call_id, reason)

    def outcome(self, code: int, errors: str) -> outcomes.Outcome | None:
        return None if code and self._end == outcomes.Outcome() else self._end


def codex_home() -> Path:
    return home("CODEX_HOME", Path.home() / ".codex")
