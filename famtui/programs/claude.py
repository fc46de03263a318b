"""Claude Code. A loop gives it everything on the command line, so it needs no file and no trust."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from famstore.disk import codec, files
from famstore.disk.codec import Json, shaped
from famstore.errors import Damaged, Refused
from famstore.fam.handles import Fam
from famstore.loops import outcomes, writable_paths
from famstore.loops.launch import Needs, Parser
from famstore.permissions.autonomy import MAIL, WORK, Grants, never
from famstore.prompting.wake import TASK
from famstore.runs.events import Called, Denied, Event, Retrying, Returned, Said, Started, Used
from famstore.sandbox import access, packages
from famstore.sandbox.logins import Login
from famstore.sandbox.masks import secrets_in
from famtui.programs import site as entries
from famtui.programs.base import (
    AT_SIGN,
    Program,
    Trust,
    Wake,
    as_text,
    change_in,
    home,
    option,
    rules_in,
    setting,
    take_option,
)
from famtui.programs.belongings import Belongings
from famtui.programs.config_edit import Theirs, merge_json, plain
from famtui.programs.site import ASK_SECONDS, CALL_SECONDS, SERVER, Config, Site, quoted

_TOOLS = f"mcp__{SERVER}__"
_EDITS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_OWN_FILES = (".claude/**", ".mcp.json", ".git")
_SHARED, _LOCAL = ".claude/settings.json", ".claude/settings.local.json"
_ALWAYS_HOOKED = ("SessionStart", "UserPromptSubmit", "Stop")
_RESTRAINTS = ("deny", "ask")
_VARIABLES = (
    r"ANTHROPIC_\w+|CLAUDE_CODE_(?!CHILD_SESSION|SESSION_|ENTRYPOINT|SSE_|TMPDIR)\w+"
    r"|DISABLE_\w+|AWS_EC2_METADATA_DISABLED"
)
_OWN_FOLDERS = ("CLAUDE.md", "rules", "skills", "plugins", "agents", "commands", "hooks", "output-styles")
_RECORDED = (
    "oauthAccount",
    "primaryApiKey",
    "customApiKeyResponses",
    "hasCompletedOnboarding",
    "theme",
    "userID",
)
_LOGIN, _RENEWS = ".credentials.json", "platform.claude.com"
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


class _Block(Struct):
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
    content: list[_Block] | str = []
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


def _called(block: _Block) -> Called:
    if block.name == "Bash":
        return Called(block.id, "command", block.name, as_text(block.input.get("command")))
    if block.name in _EDITS:
        path = block.input.get("file_path") or block.input.get("notebook_path")
        return Called(block.id, "edit", block.name, as_text(path), change_in(block.input))
    if block.name == "Read":
        return Called(block.id, "other", block.name, as_text(block.input.get("file_path")))
    return Called(
        block.id, "famtui" if block.name.startswith(_TOOLS) else "other", block.name, as_text(block.input)
    )


class _Stream(Parser):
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

    def parse(self, fields: Json) -> Iterator[Event]:
        match fields.get("type"), fields.get("subtype"):
            case "system", "init":
                yield self._started(shaped(fields, _Init))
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

    def _started(self, init: _Init) -> Started:
        self._model = init.model
        if init.mcp_servers is not None:
            state = next((each.status for each in init.mcp_servers if each.name == SERVER), "missing")
            self._no_server = state if state in ("failed", "disabled", "needs-auth", "missing") else ""
        return Started(init.session_id, init.model)

    def _blocks(self, line: _Message, role: str) -> Iterator[Event]:
        if role == "assistant":
            self._api_error = line.error
            if line.message.usage and not line.error:  # each block of a message repeats it
                self._used[line.message.id] = line.message.usage.used(line.message.model)
        for block in [] if line.error or isinstance(line.message.content, str) else line.message.content:
            if block.type == "text" and role == "assistant":
                yield Said(block.text)
            elif block.type == "tool_use":
                yield _called(block)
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

    def used_so_far(self) -> list[Used]:
        return list(self._used.values())

    def hopeless(self) -> outcomes.Outcome | None:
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


def _sandbox(fam: Fam) -> Json:
    """It applies only if the operator has turned the sandbox on."""
    access = writable_paths.fam_access(fam)
    paths = {
        key: [str(path) for path in access if access[path] is writable]
        for key, writable in (("allowWrite", True), ("denyWrite", False))
    }
    return {"sandbox": {"filesystem": paths}}


def _rule(tool: str, literal: str, pattern: str = "") -> str:
    return f"{tool}({re.sub(r'([()])', lambda match: chr(92) + match[0], literal)}{pattern})"


def _permissions(grants: Grants, top: Path) -> Json:
    allow = [f"{_TOOLS}*", *(_rule("Bash", words, " *") for words in (*grants.everyday, *grants.allow))]
    if not grants.level:
        return {"allow": allow}
    if grants.is_free:
        return {"defaultMode": "bypassPermissions", "allow": allow}
    deny = []
    if grants.level == WORK:
        folder = _folder(top)
        allow += [
            _rule("Edit", folder, "/**"),
            *(_rule("Bash", part.replace("*", r"\*")) for part in grants.checks),
        ]
        deny += [_rule("Edit", folder, f"/{name}") for name in _OWN_FILES]
        deny += [_rule("Bash", words, f"*{word}*") for words, word in never([".claude", ".mcp.json"])]
    return {"defaultMode": "default", "allow": allow, "deny": deny}


def _operators_rules(wake: Wake, kind: str) -> Iterator[str]:
    """A path from the project's top holds in the agent's worktree, and in the operator's checkout too."""
    for rule in (rule for name in (_SHARED, _LOCAL) for rule in rules_in(wake, name, "permissions", kind)):
        yield rule
        if found := re.fullmatch(r"(Read|Edit|Write)\(\.?(/[^/].*)\)", rule):
            yield from (_rule(found[1], _folder(top), found[2]) for top in (wake.place.top, wake.main) if top)


def _home() -> Path:
    return home("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def _records() -> Path:
    return home("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"


def _allowed_to_the_operator(wake: Wake) -> Iterator[str]:
    """Their rules for commands, less any that would cover what the agent itself is allowed."""
    places = (
        _home() / "settings.json",
        *(top / name for top in (wake.main, wake.place.top) if top for name in (_SHARED, _LOCAL)),
    )
    for rules in (setting(path, "permissions", "allow") for path in places):
        for rule in rules if isinstance(rules, list) else ():
            if found := re.fullmatch(r"Bash(?:\((.*?)[ :]?\*?\))?", str(rule)):
                start = found[1] or ""
                yield from (
                    []
                    if wake.grants.allows(start) or any(each.startswith(start) for each in wake.grants.allow)
                    else [rule]
                )


def _folder(top: Path) -> str:
    return "/" + re.sub(r"[\[\]*?]", r"\\\g<0>", str(top))  # two slashes start a path from the root


def _server(portable: bool = False) -> Json:
    return {"mcpServers": {SERVER: entries.server(portable, type="stdio", timeout=CALL_SECONDS * 1000)}}


def _settings(wake: Wake, theirs: str) -> str:
    """Only one `--settings` counts, so the operator's is merged with ours. It is JSON, or the name of a file."""
    ours = {
        "permissions": _permissions(wake.grants, wake.place.top),
        **({"sandbox": {"enabled": False}} if wake.grants.is_confined else _sandbox(wake.agent.fam)),
        "hooks": entries.hooks(False, 10, *_ALWAYS_HOOKED)
        | entries.hooks(False, ASK_SECONDS, "PermissionRequest"),
    }
    for kind in _RESTRAINTS:
        if rules := list(_operators_rules(wake, kind)):
            ours["permissions"][kind] = list(dict.fromkeys([*ours["permissions"].get(kind, []), *rules]))
    if wake.grants.level == MAIL:  # what the operator lets their own Claude Code do is not for this one
        ours["permissions"]["ask"] = [*ours["permissions"].get("ask", []), *_allowed_to_the_operator(wake)]
    if not theirs:
        return json.dumps(plain(ours))
    try:
        data = theirs.encode() if theirs.lstrip().startswith("{") else files.read(wake.place.top / theirs)
        if data is None:
            raise Damaged("there is no such file")
        if "defaultMode" in (text := codec.decode_text(data)):
            ours["permissions"].pop("defaultMode", None)
        return merge_json(text, ours)
    except Damaged as damage:
        cause = f"The --settings in {wake.agent.name}'s args can't be read: {damage.cause}."
        raise Refused(cause, remedy="Correct it with `famtui config`.") from damage


class _Claude(Program):
    name, title, package, oldest = "claude", "Claude Code", "@anthropic-ai/claude-code", (2, 1, 358)
    caveat = (
        "Claude Code refused this without asking, as it does for a deny rule, so allowing it may "
        "change nothing."
    )
    by_hand = f"claude mcp add --scope local {SERVER} --"
    parser = _Stream
    gives_prices = True

    def configs(self, site: Site) -> list[Config]:
        allowed: Json = {"allow": [f"{_TOOLS}*"]}
        hooks = entries.hooks(site.portable, 10, *_ALWAYS_HOOKED, "Notification", "SessionEnd")
        hooks |= entries.hooks(site.portable, 10, "PostToolUse", "PostToolUseFailure", matcher="Bash")
        wanted = {
            "enabledMcpjsonServers": [SERVER],
            "permissions": allowed,
            **({} if site.portable else _sandbox(site.fam)),
            "hooks": hooks,
        }
        rules = {kind: setting(site.main.top / _SHARED, "permissions", kind) for kind in _RESTRAINTS}
        copied = {
            kind: [*map(Theirs, each)] for kind, each in rules.items() if each and isinstance(each, list)
        }
        local = Config(site.main, _LOCAL, wanted)  # worktrees read the main checkout's, not their own
        return [
            Config(site.work, ".mcp.json", _server(site.portable)),
            Config(site.work, _SHARED, wanted | {"permissions": allowed | copied}, instead=local),
        ]

    def command(self, wake: Wake) -> list[str]:
        theirs, args = take_option(wake.args, "--settings")
        return [
            *("claude", "-p", TASK),
            *(("--resume", wake.resume) if wake.resume else ("--session-id", wake.new_id)),
            *("--mcp-config", json.dumps(plain(_server()))),
            *("--settings", _settings(wake, theirs[-1] if theirs else "")),
            *option(
                "--permission-mode",
                "bypassPermissions" * (wake.grants.is_free and "--permission-mode" not in " ".join(args)),
            ),
            *("--output-format", "stream-json", "--verbose", *args),
        ]

    def needs(self, wake: Wake) -> Needs:
        own, known = Belongings(wake, self.name, _home()), setting(_records()) or {}
        main, chosen = str(wake.main or wake.place.top), setting(_home() / "settings.json") or {}
        project = setting(_records(), "projects", main) or {}
        servers = own.servers(known.get("mcpServers")) | own.servers(project.get("mcpServers"))
        trust = {"hasTrustDialogAccepted": bool(project.get("hasTrustDialogAccepted"))}
        records = {key: known[key] for key in _RECORDED if key in known} | {
            "mcpServers": servers,
            "projects": dict.fromkeys((main, str(wake.place.top)), trust),
        }
        copies = {".claude.json": codec.encode(records), ".claude/settings.json": codec.encode(chosen)}
        env, given = access.variables(_VARIABLES), chosen.get("env") or {}
        urls = (str(value) for name, value in (env | given).items() if name.endswith("BASE_URL"))
        return Needs(
            mounts=(*own.mounts(*_OWN_FOLDERS), *own.files_of(servers)),
            env={
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                **env,
                "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
            },
            copies=copies
            | own.conversation(f"projects/*/{wake.resume}.jsonl", f"projects/*/{wake.resume}/**/*"),
            secrets=tuple(secrets_in({"env": given, "key": known.get("primaryApiKey")})),
            hosts=("api.anthropic.com", _RENEWS, *packages.hosts_in(urls)),
            login=Login(
                _home() / _LOGIN,
                f".claude/{_LOGIN}",
                _RENEWS,
                ("claudeAiOauth",),
                ("mcpOAuth", "pluginSecrets"),
            ),
            command=str(chosen.get("apiKeyHelper", "")),
        )

    def interactive(self, wake: Wake) -> list[str]:
        return [
            *("claude", *option("--resume", wake.resume)),
            *("--mcp-config", json.dumps(plain(_server())), *option("--model", self.model(wake.args))),
        ]

    def call_in(self, tool: str, arguments: Json, cwd: str) -> Called:
        return _called(_Block(name=tool, input=arguments))

    def trust(self, site: Site, grants: Grants) -> Trust | None:
        if setting(_records(), "projects", str(site.main.top), "hasTrustDialogAccepted"):
            return None
        return Trust(
            f"To use Claude Code by hand too, run `claude` once in {quoted(site.main.top)} and trust it.",
            False,
        )

    def literal(self, text: str) -> str:
        """It attaches the file that a word such as `@notes.txt` names."""
        return re.sub(r"(?<![!-~])@", lambda _: AT_SIGN, text)


PROGRAM = _Claude()
