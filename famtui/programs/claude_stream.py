"""Reads what Claude Code prints and records in a run, as events and an outcome."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct, convert, field
from msgspec.structs import replace

from famstore.disk.codec import Json, shaped
from famstore.errors import Damaged
from famstore.fam.names import is_name
from famstore.loops import outcomes
from famstore.loops.launch import Parser
from famstore.runs.events import Billed, Called, Denied, Event, Retrying, Returned, Said, Started, Used
from famstore.runs.payers import KEY, OVERAGE, SUBSCRIPTION
from famtui.programs.base import Wake, as_text, change_in, recorded_since, stamp
from famtui.programs.claude_payer import API_KEY, claude_home, payer
from famtui.programs.site import SERVER

TOOLS = f"mcp__{SERVER}__"
_EDITS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_CAUSES = {
    "authentication_failed": outcomes.LOGIN,
    "billing_error": outcomes.BILLING,
    "rate_limit": outcomes.QUOTA,
    "server_error": outcomes.OUTAGE,
    "prompt_too_long": outcomes.CONVERSATION,
    "blocking_limit": outcomes.CONVERSATION,
}


class _Server(Struct):
    name: str
    status: str = ""


class _Init(Struct):
    session_id: str = ""
    model: str = ""
    mcp_servers: list[_Server] | None = None
    key_source: str = field(default="", name="apiKeySource")


class _Limit(Struct, rename="camel"):
    status: str = ""
    resets_at: float = 0
    is_using_overage: bool = False


class Block(Struct):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Json = {}
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None


class _Usage(Struct):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0

    def used(self, model: str) -> Used:
        cached = self.cache_read_input_tokens
        return Used(
            self.input_tokens + self.cache_creation_input_tokens + cached,
            cached,
            self.output_tokens,
            model=model,
            tokens_stored=self.cache_creation_input_tokens,
        )


class _Body(Struct):
    content: list[Block] | str = []
    id: str = ""
    model: str = ""
    usage: _Usage | None = None


class _Message(Struct):
    message: _Body
    error: str = ""
    """Set on a message that the program made up, to report a failed request."""


class _Denial(Struct):
    tool_use_id: str
    message: str = ""


class _Retry(Struct):
    error_status: int = 0
    error: str = ""


class _Result(Struct):
    is_error: bool
    subtype: str = ""
    terminal_reason: str = ""
    api_error_status: int = 0
    result: str = ""
    errors: list[str] = []


class _ModelUsage(_Usage, rename="camel"):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class _Totals(Struct):
    permission_denials: list[_Denial] = []
    usage: _Usage | None = None
    total_cost_usd: float | None = None
    by_model: dict[str, _ModelUsage] = field(default={}, name="modelUsage")


def as_call(block: Block) -> Called:
    if block.name == "Bash":
        return Called(block.id, "command", block.name, as_text(block.input.get("command")))
    if block.name in _EDITS:
        path = block.input.get("file_path") or block.input.get("notebook_path")
        return Called(block.id, "edit", block.name, as_text(path), change_in(block.input))
    if block.name == "Read":
        return Called(block.id, "other", block.name, as_text(block.input.get("file_path")))
    return Called(
        block.id, "famtui" if block.name.startswith(TOOLS) else "other", block.name, as_text(block.input)
    )


class Stream(Parser):
    wording = (
        (outcomes.CONVERSATION, r"Prompt is too long|No conversation found"),
        (outcomes.BUSY, r"is already in use"),
        (outcomes.SETUP, r"unknown option"),
    )

    def __init__(self, wake: Wake) -> None:
        self._model = self._api_error = self._no_server = ""
        self._denied: set[str] = set()
        self._used: dict[str, Used] = {}
        self._result: _Result | None = None
        self._payer, self._bills_a_stray_key = payer(wake.place.top, wake.args), False
        self._folder = wake.home / ".claude" if wake.home else claude_home()
        self._began, self._conversation = stamp(), ""

    def parse(self, fields: Json) -> Iterator[Event]:
        match fields.get("type"), fields.get("subtype"):
            case "system", "init":
                yield from self._started(shaped(fields, _Init))
            case "rate_limit_event", _:
                limit = convert(fields.get("rate_limit_info"), _Limit)
                yield Billed(OVERAGE * limit.is_using_overage, limit.resets_at, limit.status == "rejected")
            case "system", "permission_denied":
                yield from self._denials([shaped(fields, _Denial)])
            case "system", "api_retry":
                retry = shaped(fields, _Retry)
                yield Retrying(
                    f"status {retry.error_status}, {retry.error}" if retry.error_status else "no connection"
                )
            case ("assistant" | "user") as role, _:
                yield from self._blocks(shaped(fields, _Message), role)
            case "result", _:
                self._result = shaped(fields, _Result)
                yield from self._totals(shaped(fields, _Totals))

    def _started(self, init: _Init) -> Iterator[Event]:
        self._model, self._conversation = init.model, init.session_id
        if self._payer.kind == SUBSCRIPTION and init.key_source in (API_KEY, "apiKeyHelper"):
            self._bills_a_stray_key = init.key_source == API_KEY
            yield Billed(KEY)
        if init.mcp_servers is not None:
            state = next((each.status for each in init.mcp_servers if each.name == SERVER), "missing")
            self._no_server = state if state in ("failed", "disabled", "needs-auth", "missing") else ""
        yield Started(init.session_id, init.model)

    def _blocks(self, line: _Message, role: str) -> Iterator[Event]:
        if role == "assistant":
            self._api_error = line.error
            if line.message.usage and not line.error:  # each block of a message repeats it
                self._used[line.message.id] = line.message.usage.used(line.message.model)
        for block in [] if line.error or isinstance(line.message.content, str) else line.message.content:
            if block.type == "text" and role == "assistant":
                yield Said(block.text)
            elif block.type == "tool_use":
                yield as_call(block)
            elif block.type == "tool_result" and block.tool_use_id not in self._denied:
                yield Returned(block.tool_use_id, not block.is_error, as_text(block.content))

    def _denials(self, denials: list[_Denial]) -> Iterator[Denied]:
        for denial in (denial for denial in denials if denial.tool_use_id not in self._denied):
            self._denied.add(denial.tool_use_id)
            yield Denied(denial.tool_use_id, denial.message)

    def _totals(self, totals: _Totals) -> Iterator[Event]:
        yield from self._denials(totals.permission_denials)  # an edit that a deny rule stopped is only here
        if usage := totals.usage:
            each = [one.used(model) for model, one in totals.by_model.items()]
            whole = (sum(u.tokens_in for u in each), sum(u.tokens_out for u in each)) if each else None
            yield replace(
                usage.used(self._model),
                cost_usd=totals.total_cost_usd,
                running_total="cost",
                all_tokens=whole,
            )

    def afterwards(self) -> Iterable[Event]:
        """A run that is cut off has no totals, and its stream lacks most output tokens. Its files have them."""
        if self._result is None and is_name(self._conversation):
            patterns = (f"projects/*/{self._conversation}{end}.jsonl" for end in ("", "/**/*"))
            paths = (path for pattern in patterns for path in self._folder.glob(pattern))
            for fields in reversed(list(recorded_since(self._began, paths, '"usage"'))):
                with suppress(Damaged):
                    if (body := shaped(fields, _Message).message).usage and body.usage.output_tokens:
                        self._used[body.id] = body.usage.used(body.model)
        return ()

    def used_so_far(self) -> list[Used]:
        return list(self._used.values())

    def hopeless(self) -> outcomes.Outcome | None:
        if self._bills_a_stray_key:
            words = f"Claude Code would bill the key in {API_KEY}, and not {self._payer.name}."
            return outcomes.Outcome(
                outcomes.SETUP, words, "Take it out of its settings, or approve it in /config."
            )
        if not self._no_server:
            return None
        words = f"Claude Code has no famtui tools: it reports the server as {self._no_server}."
        return outcomes.Outcome(outcomes.SETUP, words, "`claude mcp list` in the agent's worktree says why.")

    def outcome(self, code: int, errors: str) -> outcomes.Outcome | None:
        """Its subtype is `success` even after an API error."""
        if (result := self._result) is None or (code and not result.is_error):
            return None
        if not result.is_error:
            return outcomes.Outcome()
        cause = (
            _CAUSES.get(result.terminal_reason)
            or outcomes.of_http_status(result.api_error_status)
            or _CAUSES.get(self._api_error, outcomes.OTHER)
        )
        return outcomes.Outcome(
            cause, result.result or " ".join(result.errors) or result.terminal_reason or result.subtype
        )
