"""Codex. It has no list of commands: it runs any, in a sandbox whose paths a loop gives on the command line.

So is its server. Its hooks and its rules, which let `allow` commands out of the sandbox, count only once trusted.
"""

import ast
import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import tomlkit
from msgspec import Struct, convert
from msgspec.structs import replace

from famstore.disk import codec, files, jsonl
from famstore.disk.codec import Json, shaped
from famstore.errors import Damaged, Refused
from famstore.fam import repo
from famstore.fam.names import is_name
from famstore.loops import outcomes, writable_paths
from famstore.loops.launch import Needs, Parser
from famstore.permissions.autonomy import MAIL, WORK, Grants, parts
from famstore.runs.events import Called, Denied, Event, Retrying, Returned, Said, Started, Used
from famstore.sandbox import access, inside, packages
from famstore.sandbox.cell import readable
from famstore.sandbox.logins import Login
from famstore.sandbox.masks import secrets_in
from famstore.team import ignoring
from famstore.team.steps import carry_out
from famtui.programs import site as entries
from famtui.programs.base import Program, Trust, Wake, as_text, home, option, setting, take_option
from famtui.programs.belongings import Belongings
from famtui.programs.config_edit import plain
from famtui.programs.site import ASK_SECONDS, CALL_SECONDS, CODEX_RULES, SERVER, Config, Site, quoted

_PROJECT = ".codex/config.toml"
_VARIABLES = r"OPENAI_\w+|CODEX_(API_KEY|ACCESS_TOKEN|CA_CERTIFICATE)|AWS_EC2_METADATA_DISABLED"
_PASSED_ON = ["COLLAB_ACTOR", "COLLAB_ROOT", inside.DOOR]
_OWN_FOLDERS = ("AGENTS.md", "AGENTS.override.md", "rules", "prompts", "plugins", "hooks.json")
_ROLLOUT, _RENEWS = "sessions/*/*/*/rollout-*-{}.jsonl", "auth.openai.com"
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
    output_tokens: int = 0

    def used(self, model: str) -> Used:
        return Used(self.input_tokens, self.cached_input_tokens, self.output_tokens, model=model)


class _Payload(Struct):
    type: str = ""
    call_id: str = ""
    input: str = ""
    arguments: Any = ""
    output: Any = ""
    model: str = ""
    usage: _Usage | None = None


class _Record(Struct):
    timestamp: str
    type: str
    payload: _Payload


class _Ran(Struct):
    output: str
    exit_code: int = 0


def _words(command: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(command)
    return []


def _unwrapped(command: str) -> str:
    """It reports the login shell that ran the command."""
    match _words(command):
        case [_, "-lc" | "-c", inner]:
            return inner
    return command


def _blocked(command: str, output: str) -> str:
    """The line in which a failed command met the sandbox, unless the command itself could have printed it."""
    line = re.search(rf"^.*: {_BLOCKED}.*$", output[-4000:], re.MULTILINE)
    return line[0] if line and _BLOCKED not in command else ""


_rollouts: dict[tuple[Path, str], Path] = {}


def _records(thread: str, containing: str, own_home: Path | None) -> Iterator[_Record]:
    """From the conversation's own file, newest first."""
    folder = own_home / ".codex" if own_home else _home()
    if (key := (folder, thread)) not in _rollouts and is_name(thread):
        _rollouts.update((key, path) for path in folder.glob(_ROLLOUT.format(thread)))
    if path := _rollouts.get(key):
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


class _Stream(Parser):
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

    def __init__(self, wake: Wake) -> None:
        self._top, self._home = wake.place.top, wake.home
        self._model = PROGRAM.model(wake.args)
        self._may_edit = wake.grants.level != MAIL
        self._thread = ""
        self._began = datetime.now(UTC).isoformat(timespec="milliseconds")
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
            lambda record: record.timestamp >= self._began, _records(self._thread, containing, self._home)
        )

    def used_so_far(self) -> list[Used]:
        """Its stream has only the conversation's totals, at the very end, and no model."""
        found = (
            each.payload for each in self._ours('"token_usage_record"') if each.type == "token_usage_record"
        )
        return [each.usage.used(each.model) for each in found if each.usage]

    def afterwards(self) -> Iterator[Event]:
        """A command that the sandbox stops at once has no event at all, but is in the conversation's file."""
        ours = iter(()) if self._home else self._ours(_BLOCKED)
        results = [
            record.payload for record in islice(ours, 100) if record.payload.type.endswith("_call_output")
        ]
        for result in reversed(results):
            about = (record.payload for record in _records(self._thread, result.call_id, self._home))
            command = next((_command_in(call) for call in about if call.type.endswith("_call")), "")
            reasons = (_blocked(command, output) for output in _failed_outputs(result))
            if (reason := next(filter(None, reasons), "")) and (command, reason) not in self._reported:
                yield Called(result.call_id, "command", "shell", command)
                yield Denied(result.call_id, reason)

    def outcome(self, code: int, errors: str) -> outcomes.Outcome | None:
        return None if code and self._end == outcomes.Outcome() else self._end


def _home() -> Path:
    return home("CODEX_HOME", Path.home() / ".codex")


def _is_trusted(*folders: Path) -> bool:
    levels = (setting(_home() / "config.toml", "projects", str(folder), "trust_level") for folder in folders)
    return next(filter(None, levels), None) == "trusted"


def _toml(value: object) -> str:
    """Inline. TOML's strings and lists are JSON's."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    return codec.encode(value).decode()


def _server(portable: bool = False, **more: object) -> Json:
    timeouts = {"startup_timeout_sec": 30, "tool_timeout_sec": CALL_SECONDS}
    return entries.server(portable, **timeouts, default_tools_approval_mode="approve", **more)


def _own_sandbox(wake: Wake) -> Json:
    """The operator's `sandbox_workspace_write`, which a permissions profile would otherwise set aside."""
    key, top, own = "sandbox_workspace_write", wake.place.top, wake.place.own
    trusted = _is_trusted(top, *([own.common_dir.parent] if own else []))
    tables = [setting(_home() / "config.toml", key), trusted and setting(top / _PROJECT, key)]
    for override in take_option(wake.args, "-c", "--config")[0]:
        with suppress(ValueError):
            tables.append(tomllib.loads(override).get(key))
    return {name: value for table in tables if isinstance(table, dict) for name, value in table.items()}


def _profile(wake: Wake) -> Json:
    if wake.grants.level == MAIL:
        return {"extends": ":read-only"}
    fam, own, theirs = wake.agent.fam, wake.place.own, _own_sandbox(wake)
    ours = writable_paths.fam_access(fam) | (
        writable_paths.git_access(own) if own and wake.grants.level == WORK else {}
    )
    for path in ours:
        # A missing path can't be granted, and one that is guarded would get a stand-in file.
        if path.suffix != ".toml" and not files.exists(path):
            files.make_folder(path)
    roots = dict.fromkeys(map(str, theirs.get("writable_roots", [])), "write")
    access = roots | {str(path): "write" if writable else "read" for path, writable in ours.items()}
    network = {"network": {"enabled": True}} if theirs.get("network_access") is True else {}
    return {"extends": ":workspace", "filesystem": access, **network}


def _operators_rules(wake: Wake) -> Iterator[str]:
    """Those in their checkout that forbid a command or ask first. The rules' language is a subset of Python."""
    for path in sorted(wake.main.glob(".codex/rules/*.rules")) if wake.main else []:
        try:
            statements = ast.parse(codec.decode_text(files.read(path) or b"")).body
        except (Damaged, SyntaxError, ValueError) as error:
            raise Refused(f"Your rules in {path} can't be read: {error}.", remedy="Correct it.") from error
        for statement in map(ast.unparse, statements):
            if not statement.startswith("prefix_rule(") or re.search(
                "decision='(forbidden|prompt)'", statement
            ):
                yield statement


def _write_rules(wake: Wake) -> None:
    """They can be given only in a file. The sandbox keeps `.codex/` read-only.

    A command that is allowed once is made to ask, so that the hook can let it through.
    """
    if (own := wake.place.own) is None:
        return
    path = own.top / CODEX_RULES
    rules = "".join(
        f'prefix_rule(pattern={_toml(words.split())}, decision="allow")\n' for words in wake.grants.allow
    )
    asked = (_words(part) for one in wake.once if one.kind == "command" for part in parts(one.command))
    rules += "".join(f'prefix_rule(pattern={_toml(words)}, decision="prompt")\n' for words in asked if words)
    rules += "".join(f"{rule}\n" for rule in _operators_rules(wake))
    if not rules:
        files.remove(path)
    elif files.read(path) != rules.encode():
        carry_out(ignoring.in_every_checkout(own.common_dir, [CODEX_RULES]))
        files.write(path.parent, path, rules.encode(), sync=False)


class _Codex(Program):
    name, title, package, oldest = "codex", "Codex", "@openai/codex", (0, 177, 3)
    caveat = (
        "Codex runs an allowed command outside its sandbox. It heeds `allow` only in a project "
        "that it trusts, and a "
        "single grant only if famtui's hooks are trusted in its /hooks."
    )
    by_hand = f"codex mcp add {SERVER} --"
    parser = _Stream

    def configs(self, site: Site) -> list[Config]:
        wanted = {"mcp_servers": {SERVER: _server(site.portable)}}
        # Codex reads a linked worktree's hooks from the main checkout.
        hooks = entries.hooks(site.portable, 10, "SessionStart", "UserPromptSubmit", "Stop")
        hooks |= entries.hooks(site.portable, 3, "SessionEnd") | entries.hooks(
            site.portable, 10, "PostToolUse", matcher="Bash"
        )
        hooks |= entries.hooks(site.portable, ASK_SECONDS, "PermissionRequest")
        return [Config(site.work, _PROJECT, wanted), Config(site.main, ".codex/hooks.json", {"hooks": hooks})]

    def command(self, wake: Wake) -> list[str]:
        """Options go before `resume`, and `-` reads the prompt from stdin."""
        _write_rules(wake)
        # Unless the server is required, the turn starts before it is up, or without it.
        server = _server(required=True, enabled=True, env_vars=_PASSED_ON)
        options = ["-c", f"mcp_servers.{SERVER}={_toml(plain(server))}"]
        modes, args = take_option(wake.args, "--sandbox", "-s")
        if wake.grants.is_confined:  # its own would shut out the socket and the private git dir
            options += ["--sandbox", "danger-full-access"]
        elif modes and modes[-1] != "workspace-write":
            options += ["--sandbox", modes[-1]]
        else:
            profile = _profile(
                wake._replace(grants=Grants("")) if modes and wake.grants.level == MAIL else wake
            )
            options += ["-c", 'default_permissions="famtui"', "-c", f"permissions.famtui={_toml(profile)}"]
        return ["codex", "exec", "--json", *options, *args, *option("resume", wake.resume), "-"]

    def interactive(self, wake: Wake) -> list[str]:
        model, server = (
            super().model(wake.args),
            f"mcp_servers.{SERVER}={_toml(plain(_server(env_vars=_PASSED_ON)))}",
        )
        return [
            "codex",
            "-c",
            server,
            *option("--sandbox", "danger-full-access" * wake.grants.is_confined),
            *option("--model", model),
            *option("resume", wake.resume),
        ]

    def needs(self, wake: Wake) -> Needs:
        own, chosen = Belongings(wake, self.name, _home()), setting(_home() / "config.toml") or {}
        servers = chosen["mcp_servers"] = own.servers(chosen.get("mcp_servers"))
        providers = [each for each in chosen.get("model_providers", {}).values() if isinstance(each, dict)]
        keys = (
            name
            for each in providers
            for name in (each.get("env_key"), *each.get("env_http_headers", {}).values())
        )
        env = access.variables("|".join([_VARIABLES, *(re.escape(str(name)) for name in keys if name)]))
        urls = [
            str(value)
            for table in (env, chosen, *providers)
            for name, value in table.items()
            if name.lower().endswith("base_url")
        ]
        copies = {
            ".codex/config.toml": tomlkit.dumps(chosen | {"cli_auth_credentials_store": "file"}).encode()
        }
        hooks = (wake.main / ".codex/hooks.json",) if wake.main else ()
        return Needs(
            mounts=(
                *own.mounts(*_OWN_FOLDERS, *(f"skills/{name}" for name in files.names(_home() / "skills"))),
                *own.files_of(servers),
                *readable(*hooks),
            ),
            env=env,
            copies=copies | own.conversation(_ROLLOUT.format(wake.resume)),
            secrets=tuple(secrets_in({"providers": dict(enumerate(providers))})),
            hosts=("api.openai.com", "chatgpt.com", _RENEWS, *packages.hosts_in([*urls, *wake.args])),
            unasked=("*.chatgpt.com",),
            login=Login(_home() / "auth.json", ".codex/auth.json", _RENEWS, ("tokens", "last_refresh")),
        )

    def call_in(self, tool: str, arguments: Json, cwd: str) -> Called:
        command = as_text(arguments.get("command"))
        if tool == "Bash":
            return Called("", "command", "shell", command)
        if tool != "apply_patch":
            return Called("", "other", tool.removeprefix("mcp__").replace("__", ".", 1), as_text(arguments))
        paths = re.findall(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*)$", command, re.M)
        return Called(
            "", "edit", tool, ", ".join(os.path.normpath(Path(cwd, path)) for path in paths), command
        )

    def model(self, args: Iterable[str]) -> str:
        return super().model(args) or str(setting(_home() / "config.toml", "model") or "")

    def trust(self, site: Site, grants: Grants) -> Trust | None:
        if _is_trusted(site.work.top, site.main.top):
            return None
        step = f"run `codex` once in {quoted(site.main.top)} and trust the project"
        if grants.allow and not grants.is_confined:
            return Trust(f"Codex heeds `allow` only in a project that it trusts: {step}.", True)
        return Trust(
            f"To answer Codex's requests, or use it by hand, {step}, then its hooks in /hooks.", False
        )

    def last_compaction(self, conversation: str, home: Path | None) -> str:
        records = _records(conversation, '"compacted"', home)
        return next((ascii(record.timestamp) for record in records if record.type == "compacted"), "")


PROGRAM = _Codex()
