"""Reads what Gemini CLI prints and records in a run, as events and an outcome."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, convert

from famstore.disk import files
from famstore.disk.codec import Json, shaped
from famstore.errors import Damaged
from famstore.fam.names import is_name
from famstore.loops import outcomes, status
from famstore.loops.launch import Parser
from famstore.loops.outcomes import Outcome
from famstore.runs.events import Called, Denied, Event, Printed, Returned, Said, Started, Used
from famtui.programs.base import (
    Wake,
    as_text,
    change_in,
    home,
    recorded_since,
    stamp,
)
from famtui.programs.site import SERVER, quoted

SHELL, EDITS = "run_shell_command", ["write_file", "replace"]
_UNTRUSTED = 55
CHAT = "tmp/*/chats/session-*-{}.jsonl"
_EXITS = {41: outcomes.LOGIN, 42: outcomes.CONVERSATION, 44: outcomes.SETUP, 52: outcomes.SETUP}
_EXITS |= {
    code % 256: cause
    for code in (401, 403, 429, 500, 502, 503, 504)
    if (cause := outcomes.of_http_status(code))
}
_CHATTER = ("Warning", "WARNING", "Ripgrep", "MCP issues")


class _Init(Struct):
    session_id: str = ""
    model: str = ""


class _Message(Struct):
    role: str
    content: str = ""
    delta: bool = False


class Use(Struct):
    tool_id: str
    tool_name: str
    parameters: Json = {}


class _Error(Struct):
    type: str = ""
    message: str = ""


class _Returned(Struct):
    tool_id: str
    status: str
    output: Any = None
    error: _Error | None = None


class _Result(Struct):
    status: str
    error: _Error | None = None


class _Tokens(Struct):
    input_tokens: int = 0
    cached: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    """With its thoughts, which are paid for as output."""


class _Stats(_Tokens):
    models: dict[str, _Tokens] = {}


class _Counted(Struct):
    input: int = 0
    cached: int = 0
    output: int = 0
    thoughts: int = 0


class _Answer(Struct):
    id: str
    tokens: _Counted
    model: str = ""


def chats_of(conversation: str, own_home: Path | None) -> list[Path]:
    folder = own_home / ".gemini" if own_home else gemini_home()
    found = folder.glob(CHAT.format(conversation[:8])) if is_name(conversation) else ()
    return sorted(found, reverse=True)


def as_call(use: Use) -> Called:
    if use.tool_name == SHELL:
        return Called(use.tool_id, "command", use.tool_name, as_text(use.parameters.get("command")))
    if use.tool_name in EDITS:
        return Called(
            use.tool_id,
            "edit",
            use.tool_name,
            as_text(use.parameters.get("file_path")),
            change_in(use.parameters),
        )
    ours = use.tool_name.startswith(f"mcp_{SERVER}_")
    return Called(use.tool_id, "famtui" if ours else "other", use.tool_name, as_text(use.parameters))


def trust_step(top: Path) -> str:
    return f"Run `gemini` once in {quoted(top)}, and trust the folder."


class Stream(Parser):
    wording = (
        (outcomes.CONVERSATION, r"input token count .{0,30} exceeds the maximum"),
        (outcomes.SETUP, r"Unknown arguments?:"),
    )

    def __init__(self, wake: Wake) -> None:
        self._wake = wake
        self._has_answered = self._was_served = False
        self._needing_a_grant: set[str] = set()
        self._result: _Result | None = None
        self._last_error = self._conversation = ""
        self._began = stamp()
        self._sent_nothing = False

    def parse(self, fields: Json) -> Iterator[Event]:
        match fields.get("type"):
            case "init":
                init = shaped(fields, _Init)
                self._conversation = init.session_id
                yield Started(init.session_id, init.model)
            case "message" if (message := shaped(fields, _Message)).role == "assistant":
                self._has_answered = True
                yield Said(message.content, message.delta)
            case "tool_use":
                call, self._has_answered = as_call(shaped(fields, Use)), True
                self._needing_a_grant |= {call.id} if call.kind in ("command", "edit") else set()
                yield call
            case "tool_result":
                yield self._returned(shaped(fields, _Returned))
            case "error":
                self._last_error = shaped(fields, _Error).message
                yield Printed(self._last_error)
            case "result":
                self._result = shaped(fields, _Result)
                stats = convert(fields.get("stats"), _Stats)
                self._sent_nothing = not (stats.input_tokens or self._has_answered)
                for model, used in (stats.models or {"": stats}).items():
                    tokens_out = max(used.output_tokens, used.total_tokens - used.input_tokens)
                    yield Used(used.input_tokens, used.cached, tokens_out, model=model)

    def used_so_far(self) -> list[Used]:
        """From the conversation's own file and its sub-agents', which repeat an answer as its calls go on."""
        found: dict[str, Used] = {}
        own = chats_of(self._conversation, self._wake.home)[:1]
        helpers = (path for each in own for path in each.parent.glob(f"{self._conversation}/*.jsonl"))
        for fields in recorded_since(self._began, [*own, *helpers], '"tokens"'):
            with suppress(Damaged):
                answer = shaped(fields, _Answer)
                counted = answer.tokens
                found[answer.id] = Used(
                    counted.input, counted.cached, counted.output + counted.thoughts, model=answer.model
                )
        return list(found.values())

    def _returned(self, result: _Returned) -> Event:
        """A tool that the policy forbids outright is one that it says it doesn't have."""
        error, needs_grant = result.error or _Error(), result.tool_id in self._needing_a_grant
        self._needing_a_grant.discard(result.tool_id)
        if error.type == "tool_not_registered" and needs_grant:
            return Denied(result.tool_id, "Its policy does not allow this tool.")
        if error.type in ("policy_violation", "path_not_in_workspace") or error.message.startswith(
            "Path not in workspace"
        ):
            return Denied(result.tool_id, error.message)
        return Returned(result.tool_id, result.status == "success", as_text(result.output) or error.message)

    def hopeless(self) -> Outcome | None:
        """It says only that some server failed. Ours leaves word when it is asked for its tools."""
        fam, name = self._wake.agent.fam, self._wake.agent.name
        if not self._has_answered or self._was_served:
            return None
        self._was_served = status.was_served(fam, name)
        if self._was_served or b"MCP issues detected" not in (files.read(status.runs(fam, name)[-1]) or b""):
            return None
        words = "Gemini CLI has no famtui tools: the server did not start."
        return Outcome(outcomes.SETUP, words, "`gemini mcp list` in the agent's worktree says why.")

    def outcome(self, code: int, errors: str) -> Outcome | None:
        result = self._result
        if code == _UNTRUSTED:
            return Outcome(
                outcomes.SETUP,
                "Gemini CLI does not trust the agent's folder.",
                trust_step(self._wake.place.top),
            )
        if result and result.status != "success":
            words = (result.error and result.error.message) or self._last_error or "it reported an error"
            return Outcome(_EXITS.get(code, outcomes.OTHER), words)
        if code in _EXITS:
            said = " ".join(line for line in errors.splitlines()[-3:] if not line.startswith(_CHATTER))
            return Outcome(_EXITS[code], said.strip() or f"it exited with status {code}")
        if result is None or code:
            return None
        # It reports success for a prompt that it held back.
        return (
            Outcome(outcomes.CONVERSATION, "the prompt is larger than the model's window")
            if self._sent_nothing
            else Outcome()
        )


def gemini_home() -> Path:
    return home("GEMINI_CLI_HOME", Path.home()) / ".gemini"
