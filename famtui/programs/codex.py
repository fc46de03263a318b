"""Codex. It has no list of commands: it runs any, in a sandbox whose paths a loop gives on the command line.

So is its server. Its hooks and its rules, which let `allow` commands out of the sandbox, count only once trusted.
"""

import ast
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import tomlkit

from famstore.disk import codec, files
from famstore.disk.codec import Json
from famstore.errors import Damaged, Refused
from famstore.loops import writable_paths
from famstore.loops.launch import Needs, Parser
from famstore.permissions.autonomy import MAIL, WORK, Grants, parts
from famstore.programs import ONLY_READS
from famstore.runs.events import Called
from famstore.runs.payers import KEY, SUBSCRIPTION, Payer
from famstore.sandbox import access, inside, packages
from famstore.sandbox.cell import readable
from famstore.sandbox.logins import Login
from famstore.sandbox.masks import secrets_in
from famstore.team import ignoring
from famstore.team.steps import carry_out
from famstore.text import one_line
from famtui.programs import site as entries
from famtui.programs.base import (
    Program,
    Trust,
    Wake,
    as_text,
    last_option,
    option,
    setting,
    table,
    take_option,
)
from famtui.programs.belongings import Belongings
from famtui.programs.codex_stream import ROLLOUT, Stream, codex_home, records_of, words_of
from famtui.programs.config_edit import plain
from famtui.programs.site import ASK_SECONDS, CALL_SECONDS, CODEX_RULES, SERVER, Config, Site, quoted

_PROJECT = ".codex/config.toml"
_VARIABLES = r"OPENAI_\w+|CODEX_(API_KEY|ACCESS_TOKEN|CA_CERTIFICATE)|AWS_EC2_METADATA_DISABLED"
_PASSED_ON = ["COLLAB_ACTOR", "COLLAB_ROOT", inside.DOOR, ONLY_READS]
_OWN_FOLDERS = ("AGENTS.md", "AGENTS.override.md", "rules", "prompts", "plugins", "hooks.json")
_RENEWS, _KEY = "auth.openai.com", "CODEX_API_KEY"


def _is_trusted(*folders: Path) -> bool:
    levels = (
        setting(codex_home() / "config.toml", "projects", str(folder), "trust_level") for folder in folders
    )
    return next(filter(None, levels), None) == "trusted"


def _toml(value: object) -> str:
    """Inline. TOML's strings and lists are JSON's."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    return codec.encode(value).decode()


def _server(portable: bool = False, **more: object) -> Json:
    timeouts = {"startup_timeout_sec": 30, "tool_timeout_sec": CALL_SECONDS}
    return entries.server(portable, **timeouts, default_tools_approval_mode="approve", **more)


def _overrides(args: Iterable[str]) -> Iterator[Json]:
    """A value that is no TOML is taken for text."""
    for override in take_option(args, "-c", "--config")[0]:
        key, _, value = override.partition("=")
        for text in (override, f"{key}={_toml(value)}"):
            with suppress(ValueError):
                yield tomllib.loads(text)
                break


def _provider(args: Sequence[str]) -> tuple[str, Json]:
    chosen = setting(codex_home() / "config.toml") or {}
    profile = last_option(args, "--profile", "-p") or str(chosen.get("profile", ""))
    layers = [chosen, table(chosen, "profiles", profile), *_overrides(args)]
    name = next((str(each["model_provider"]) for each in layers[::-1] if "model_provider" in each), "openai")
    return name, {
        key: value for each in layers for key, value in table(each, "model_providers", name).items()
    }


def _own_sandbox(wake: Wake) -> Json:
    """The operator's `sandbox_workspace_write`, which a permissions profile would otherwise set aside."""
    key, top, own = "sandbox_workspace_write", wake.place.top, wake.place.own
    trusted = _is_trusted(top, *([own.common_dir.parent] if own else []))
    tables = [setting(codex_home() / "config.toml", key), trusted and setting(top / _PROJECT, key)]
    tables += (each.get(key) for each in _overrides(wake.args))
    return {name: value for each in tables for name, value in table(each).items()}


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
    asked = (words_of(part) for one in wake.once if one.kind == "command" for part in parts(one.command))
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

    def parser(self, wake: Wake) -> Parser:
        return Stream(wake, self.model(wake.args))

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
        own, chosen = Belongings(wake, self.name, codex_home()), setting(codex_home() / "config.toml") or {}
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
            for each in (env, chosen, *providers)
            for name, value in each.items()
            if name.lower().endswith("base_url")
        ]
        copies = {
            ".codex/config.toml": tomlkit.dumps(chosen | {"cli_auth_credentials_store": "file"}).encode()
        }
        hooks = (wake.main / ".codex/hooks.json",) if wake.main else ()
        return Needs(
            mounts=(
                *own.mounts(
                    *_OWN_FOLDERS, *(f"skills/{name}" for name in files.names(codex_home() / "skills"))
                ),
                *own.files_of(servers),
                *readable(*hooks),
            ),
            env=env,
            copies=copies | own.conversation(ROLLOUT.format(wake.resume)),
            secrets=tuple(secrets_in({"providers": dict(enumerate(providers))})),
            hosts=("api.openai.com", "chatgpt.com", _RENEWS, *packages.hosts_in([*urls, *wake.args])),
            unasked=("*.chatgpt.com",),
            login=Login(codex_home() / "auth.json", ".codex/auth.json", _RENEWS, ("tokens", "last_refresh")),
        )

    def payer(self, top: Path | None, args: Sequence[str]) -> Payer:
        """Only `codex exec` puts CODEX_API_KEY before the login."""
        name, provider = _provider(args)
        if variable := provider.get("env_key"):
            return Payer(KEY, f"the API key in {one_line(str(variable), 70)}", self.name)
        if name != "openai" and not provider.get("requires_openai_auth"):
            return Payer(KEY, f"your account with {one_line(name, 70)}", self.name)
        login, stray = codex_home() / "auth.json", (_KEY,) * bool(os.environ.get(_KEY))
        if setting(login, "OPENAI_API_KEY") and setting(login, "auth_mode") in (None, "apikey"):
            return Payer(KEY, "the API key of your Codex login", self.name, stray)
        if setting(login, "tokens") or os.environ.get("CODEX_ACCESS_TOKEN"):
            return Payer(SUBSCRIPTION, "your ChatGPT subscription", self.name, stray)
        if setting(codex_home() / "config.toml", "cli_auth_credentials_store") in ("keyring", "auto"):
            return Payer("", "the login in your keyring", self.name, stray)
        return Payer(KEY, f"the API key in {_KEY}", self.name) if stray else Payer(program=self.name)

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
        return super().model(args) or str(setting(codex_home() / "config.toml", "model") or "")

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
        records = records_of(conversation, '"compacted"', home)
        return next((ascii(record.timestamp) for record in records if record.type == "compacted"), "")


PROGRAM = _Codex()
