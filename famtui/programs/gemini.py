"""Gemini CLI. Only its policy goes on the command line. Its server and hooks need a file, and trust."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import tomlkit
from msgspec import Struct, convert

from famstore.checkouts import scratch
from famstore.disk import codec, files, jsonl
from famstore.disk.codec import Json, shaped
from famstore.errors import Damaged, Refused
from famstore.fam import repo
from famstore.fam.names import is_name
from famstore.loops import outcomes, status
from famstore.loops.launch import Needs, Parser
from famstore.loops.outcomes import Outcome
from famstore.permissions.autonomy import WORK, Grants, never, parts
from famstore.permissions.requests import Request
from famstore.prompting.wake import TASK
from famstore.runs.events import Called, Denied, Event, Printed, Returned, Said, Started, Used
from famstore.sandbox import access, packages
from famstore.sandbox.cell import readable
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
)
from famtui.programs.belongings import Belongings
from famtui.programs.config_edit import merge_json
from famtui.programs.site import CALL_SECONDS, SERVER, Config, Site, quoted

_SETTINGS = ".gemini/settings.json"
_SHELL, _EDITS = "run_shell_command", ["write_file", "replace"]
_UNTRUSTED = 55
_VARIABLES = (
    r"GEMINI_(?!CLI$|CLI_HOME|CLI_TRUSTED|CLI_IDE|SANDBOX)\w+|GOOGLE_(?:API_KEY|GEMINI_\w+|GENAI_\w+|CLOUD_(?:PROJECT|LOCATION)\w*)"
    r"|GOOGLE_VERTEX_BASE_URL|CODE_ASSIST_ENDPOINT|METADATA_SERVER_DETECTION"
)
_OWN_FOLDERS = ("GEMINI.md", "policies", "extensions", "skills", "commands", "agents", "google_accounts.json")
_CHAT, _LOGIN, _RENEWS = "tmp/*/chats/session-*-{}.jsonl", "oauth_creds.json", "oauth2.googleapis.com"
_RENEWED = ("access_token", "refresh_token", "id_token", "expiry_date", "scope", "token_type")
_HOSTS = tuple(
    f"{name}.googleapis.com" for name in ("generativelanguage", "cloudcode-pa", "www", "aiplatform")
)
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


class _Use(Struct):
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
    timestamp: str
    tokens: _Counted
    model: str = ""


def _chats(conversation: str, own_home: Path | None) -> list[Path]:
    folder = own_home / ".gemini" if own_home else _home()
    found = folder.glob(_CHAT.format(conversation[:8])) if is_name(conversation) else ()
    return sorted(found, reverse=True)


def _called(use: _Use) -> Called:
    if use.tool_name == _SHELL:
        return Called(use.tool_id, "command", use.tool_name, as_text(use.parameters.get("command")))
    if use.tool_name in _EDITS:
        return Called(
            use.tool_id,
            "edit",
            use.tool_name,
            as_text(use.parameters.get("file_path")),
            change_in(use.parameters),
        )
    ours = use.tool_name.startswith(f"mcp_{SERVER}_")
    return Called(use.tool_id, "famtui" if ours else "other", use.tool_name, as_text(use.parameters))


def _trust_step(top: Path) -> str:
    return f"Run `gemini` once in {quoted(top)}, and trust the folder."


class _Stream(Parser):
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
        self._began = datetime.now(UTC).isoformat(timespec="milliseconds")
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
                call, self._has_answered = _called(shaped(fields, _Use)), True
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
        """From the conversation's own file, which repeats an answer as its calls go on."""
        found: dict[str, Used] = {}
        for fields in (
            each
            for path in _chats(self._conversation, self._wake.home)[:1]
            for each in jsonl.newest_first(path, b'"tokens"')
        ):
            with suppress(Damaged):
                if (answer := shaped(fields, _Answer)).timestamp < self._began:
                    break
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
                _trust_step(self._wake.place.top),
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


def _home() -> Path:
    return home("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def _chosen(top: Path, *keys: str) -> Any:
    """The project's setting, or else the user's."""
    return setting(top / _SETTINGS, *keys) or setting(_home() / "settings.json", *keys)


def _pattern(command: str) -> str:
    """Patterns are RE2, and are matched against the arguments as JSON."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", codec.encode(command).decode()[1:-1])


def _policy(grants: Grants) -> Json:
    """At the lowest priority, so that the operator's own rules come first."""

    def rule(tool: object, decision: str = "allow", priority: int = 0, **more: object) -> Json:
        return {"toolName": tool, "decision": decision, "priority": priority, **more}

    if grants.is_free:
        return {"rule": []}
    prefixes = [*grants.everyday, *grants.allow]
    rules = [rule(_SHELL, commandPrefix=prefixes)] if prefixes else []
    if grants.level != WORK:
        return {"rule": rules}
    rules += [rule(_EDITS), *(rule(_SHELL, commandRegex=f'{_pattern(part)}"') for part in grants.checks)]
    denied = (f"{words} [^\\x00]*{_pattern(word)}" for words, word in never([".gemini"]))
    rules += [rule(_SHELL, "deny", 1, commandRegex=pattern) for pattern in denied]
    rules += [rule(_EDITS, "deny", 1, argsPattern=r'\x00"file_path":"[^\x00]*\.gemini/')]
    # Its own check of paths keeps edits out of .git, .env and .gemini, however they are named.
    checker = {"type": "in-process", "name": "allowed-path", "required_context": ["environment"]}
    return {
        "rule": rules,
        "safety_checker": [{"toolName": tool, "priority": 0, "checker": checker} for tool in _EDITS],
    }


def _own_policies(top: Path) -> list[str]:
    """Naming one policy sets the operator's aside, so theirs are named too."""
    named = _chosen(top, "policyPaths")
    return list(map(str, named)) if isinstance(named, list) else [str(_home() / "policies")]


def _is_trusted(top: Path) -> bool:
    """The longest rule that covers the folder counts."""
    if setting(_home() / "settings.json", "security", "folderTrust", "enabled") is False:
        return True
    rules = setting(home("GEMINI_CLI_TRUSTED_FOLDERS_PATH", _home() / "trustedFolders.json"))
    covering = [
        (len(path), level)
        for path, level in (rules.items() if isinstance(rules, dict) else ())
        if top.is_relative_to(repo.real(Path(path).parent if level == "TRUST_PARENT" else path))
    ]
    by_rule = bool(covering) and max(covering, key=lambda rule: rule[0])[1] != "DO_NOT_TRUST"
    return by_rule or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"


def _excluding(tool: str) -> Json:
    """The rule for an item of the operator's `tools.exclude`, such as `run_shell_command(rm)`."""
    name, _, words = tool.removesuffix(")").partition("(")
    rule: Json = {"toolName": _SHELL if name == "ShellTool" else name, "decision": "deny", "priority": 999}
    return rule | ({"commandPrefix": words} if words and rule["toolName"] == _SHELL else {})


def _server_and_hooks(portable: bool = False) -> Json:
    """Its timeouts are in milliseconds."""
    server = entries.server(portable, timeout=CALL_SECONDS * 1000, trust=True)
    usual = entries.hooks(
        portable, 10_000, "SessionStart", "BeforeAgent", "AfterAgent", "PreCompress", "SessionEnd"
    )
    return {
        "mcpServers": {SERVER: server},
        "hooks": usual | entries.hooks(portable, 10_000, "AfterTool", matcher=_SHELL),
    }


def _once(request: Request) -> Iterator[Json]:
    """Its policy can't count, so the hook refuses a second use.

    If that fails, only this very call can be repeated.
    """
    allow = {"decision": "allow", "priority": 0}
    if request.kind == "command":
        for part in dict.fromkeys([request.command, *parts(request.command)]):
            yield {"toolName": _SHELL, "commandRegex": f'{_pattern(part)}"', **allow}
    elif request.kind == "edit":
        yield {"toolName": _EDITS, "argsPattern": rf'\x00"file_path":"{_pattern(request.command)}"', **allow}


def _stand_in_home(wake: Wake, wanted: Json) -> Path:
    """The user's own folder by links, but with settings that have famtui's entries too."""
    theirs, folder = _home(), status.folder(wake.agent.fam, wake.agent.name) / "gemini-home"
    for name in ("tmp", "history"):  # conversations go there, and must be found by hand too
        files.make_folder(theirs / name)
    files.make_folder(folder / ".gemini")
    shared = [
        *(f".gemini/{name}" for name in files.names(theirs) if name != "settings.json"),
        ".env",
        ".agents",
    ]
    with files.explained("write in", folder):
        for name in (
            name for name in shared if not (folder / name).is_symlink() and files.exists(theirs.parent / name)
        ):
            scratch.remove(folder / name)
            files.remove(folder / name)
            (folder / name).symlink_to(theirs.parent / name)
    text = codec.decode_text(files.read(theirs / "settings.json") or b"")
    merged = merge_json(text, wanted, comments=True)
    with files.staged(folder, merged.encode(), sync=False) as ready:
        ready.chmod(0o600)  # settings may hold keys
        files.move(ready, folder / _SETTINGS, sync=False)
    return folder


def _lacking(wake: Wake) -> Json:
    """The entries of famtui's that its files lack for this run."""
    wanted = {} if _chosen(wake.place.top, "mcpServers", SERVER) else _server_and_hooks()
    if wake.once:
        veto = entries.hooks(False, 60_000, "BeforeTool", matcher="|".join([_SHELL, *_EDITS]))
        wanted["hooks"] = wanted.get("hooks", {}) | veto
    return wanted


def _policy_path(wake: Wake) -> Path:
    return status.folder(wake.agent.fam, wake.agent.name) / "gemini-policy.toml"


class _Gemini(Program):
    name, title, package, oldest = "gemini", "Gemini CLI", "@google/gemini-cli", (0, 72, 0)
    caveat = "Gemini CLI refuses redirection and command substitution, whatever is allowed."
    by_hand = f"gemini mcp add --scope user --trust {SERVER}"
    parser = _Stream
    expands_hook_text = True

    def configs(self, site: Site) -> list[Config]:
        return [Config(site.work, _SETTINGS, _server_and_hooks(site.portable), comments=True)]

    def command(self, wake: Wake) -> list[str]:
        fam, policies = wake.agent.fam, []
        policy = _policy(wake.grants)
        policy["rule"] += map(_excluding, rules_in(wake, _SETTINGS, "tools", "exclude"))
        policy["rule"] += (rule for request in wake.once for rule in _once(request))
        if policy["rule"]:
            path = _policy_path(wake)
            fam.write(path, tomlkit.dumps(policy).encode(), sync=False)
            policies = [f"--policy={each}" for each in (path, *_own_policies(wake.place.top))]
        mode = option(
            "--approval-mode",
            "yolo"
            * (
                wake.grants.is_free
                and not any(re.match("--approval-mode|--yolo|-y$", each) for each in wake.args)
            ),
        )
        session = ("--resume", wake.resume) if wake.resume else ("--session-id", wake.new_id)
        return [
            "gemini",
            *session,
            "-p",
            TASK,
            *policies,
            *mode,
            "--output-format",
            "stream-json",
            *wake.args,
        ]

    def environment(self, wake: Wake) -> dict[str, str]:
        """It takes a server or a hook from no option. So where its files lack one, it gets another home."""
        wanted = not wake.grants.is_confined and _lacking(wake)
        return {"GEMINI_CLI_HOME": str(_stand_in_home(wake, wanted))} if wanted else {}

    def needs(self, wake: Wake) -> Needs:
        own, chosen = Belongings(wake, self.name, _home()), setting(_home() / "settings.json") or {}
        servers = chosen["mcpServers"] = own.servers(chosen.get("mcpServers"), SERVER)
        dotenv = repo.read_line(_home() / ".env") or "\n".join(
            re.findall(rf"(?m)^(?:export )?(?:{_VARIABLES})=.*", repo.read_line(Path.home() / ".env"))
        )
        env, named = (
            access.variables(_VARIABLES),
            dict(re.findall(r"""(?m)^(?:export )?(\w+)=["']?([^"'\n]*)""", dotenv)),
        )
        trust = {str(wake.place.top): "TRUST_FOLDER"} if _is_trusted(wake.place.top) else {}
        copies = {
            _SETTINGS: merge_json(codec.encode(chosen).decode(), _lacking(wake)).encode(),
            ".gemini/trustedFolders.json": codec.encode(trust),
            ".gemini/.env": os.fsencode(dotenv),
        }
        urls = (value for name, value in (named | env).items() if name.endswith(("BASE_URL", "ENDPOINT")))
        # Only the user's own settings name what is shown. The project's are an agent's to change.
        policies = [_policy_path(wake), *access.named(map(str, chosen.get("policyPaths") or ()))]
        return Needs(
            mounts=(
                *own.mounts(*_OWN_FOLDERS),
                *own.files_of(servers),
                *readable(*(each for each in policies if each.is_absolute())),
            ),
            env=env,
            copies=copies
            | own.conversation(_CHAT.format(wake.resume[:8]), "projects.json", "tmp/*/.project_root"),
            secrets=tuple(secrets_in(named)),
            hosts=(*_HOSTS, _RENEWS, *packages.hosts_in(urls)),
            unasked=("play.googleapis.com", "metadata.google.internal", "169.254.*"),
            login=Login(_home() / _LOGIN, f".gemini/{_LOGIN}", _RENEWS, _RENEWED),
        )

    def interactive(self, wake: Wake) -> list[str]:
        return ["gemini", *option("--resume", wake.resume), *option("--model", self.model(wake.args))]

    def call_in(self, tool: str, arguments: Json, cwd: str) -> Called:
        return _called(_Use("", tool, arguments))

    def trust(self, site: Site, grants: Grants) -> Trust | None:
        return None if _is_trusted(site.work.top) else Trust(_trust_step(site.work.top), True)

    def version(self, top: Path) -> str:
        """It takes seconds to start, so its package is asked first."""
        package = repo.real(shutil.which(self.name) or self.name).parent.parent / "package.json"
        return (
            str(setting(package, "version"))
            if setting(package, "name") == self.package
            else super().version(top)
        )

    def why_no_tools(self, top: Path) -> Refused | None:
        lacking = "Gemini CLI would have no famtui tools:"
        if setting(_home() / "mcp-server-enablement.json", SERVER, "enabled") is False:
            return Refused(f"{lacking} the server is disabled.", remedy=f"Run `gemini mcp enable {SERVER}`.")
        if SERVER in str(_chosen(top, "mcp", "excluded")) or SERVER not in str(
            _chosen(top, "mcp", "allowed") or SERVER
        ):
            return Refused(
                f"{lacking} its `mcp` settings leave the server out.", remedy=f"Allow {SERVER} there."
            )
        return None

    def literal(self, text: str) -> str:
        """It takes every `@` for the start of a path, and rewrites the text around it."""
        return text.replace("@", AT_SIGN)

    def last_compaction(self, conversation: str, home: Path | None) -> str:
        """It fires PreCompress before every model call. Only its transcript shows that messages were dropped."""
        for path in _chats(conversation, home):
            for record in jsonl.newest_first(path, b'"removeIds"'):
                if isinstance(patch := record.get("$patch"), dict) and (dropped := patch.get("removeIds")):
                    return ascii(dropped)[-40:]
        return ""


PROGRAM = _Gemini()
