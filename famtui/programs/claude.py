"""Claude Code. A loop gives it everything on the command line, so it needs no file and no trust."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from famstore.disk import codec, files
from famstore.disk.codec import Json
from famstore.errors import Damaged, Refused
from famstore.fam.handles import Fam
from famstore.loops import writable_paths
from famstore.loops.launch import Needs
from famstore.permissions.autonomy import MAIL, WORK, Grants, never
from famstore.prompting.wake import TASK
from famstore.runs.events import Called
from famstore.runs.payers import Payer
from famstore.sandbox import access, packages
from famstore.sandbox.logins import Login
from famstore.sandbox.masks import secrets_in
from famtui.programs import site as entries
from famtui.programs.base import (
    AT_SIGN,
    Program,
    Trust,
    Wake,
    option,
    rules_in,
    setting,
    take_option,
)
from famtui.programs.belongings import Belongings
from famtui.programs.claude_payer import LOCAL, LOGIN, SHARED, claude_home, payer, records
from famtui.programs.claude_stream import TOOLS, Block, Stream, as_call
from famtui.programs.config_edit import Theirs, merge_json, plain
from famtui.programs.site import ASK_SECONDS, CALL_SECONDS, SERVER, Config, Site, quoted

_OWN_FILES = (".claude/**", ".mcp.json", ".git")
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
_RENEWS = "platform.claude.com"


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
    allow = [f"{TOOLS}*", *(_rule("Bash", words, " *") for words in (*grants.everyday, *grants.allow))]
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
    for rule in (rule for name in (SHARED, LOCAL) for rule in rules_in(wake, name, "permissions", kind)):
        yield rule
        if found := re.fullmatch(r"(Read|Edit|Write)\(\.?(/[^/].*)\)", rule):
            yield from (_rule(found[1], _folder(top), found[2]) for top in (wake.place.top, wake.main) if top)


def _allowed_to_the_operator(wake: Wake) -> Iterator[str]:
    """Their rules for commands, less any that would cover what the agent itself is allowed."""
    places = (
        claude_home() / "settings.json",
        *(top / name for top in (wake.main, wake.place.top) if top for name in (SHARED, LOCAL)),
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
    if unused := payer(
        wake.place.top, wake.args
    ).unused:  # the `env` of its other settings would bring a key back
        ours["env"] = dict.fromkeys(unused, "")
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
    parser = Stream
    gives_prices = True

    def configs(self, site: Site) -> list[Config]:
        allowed: Json = {"allow": [f"{TOOLS}*"]}
        hooks = entries.hooks(site.portable, 10, *_ALWAYS_HOOKED, "Notification", "SessionEnd")
        hooks |= entries.hooks(site.portable, 10, "PostToolUse", "PostToolUseFailure", matcher="Bash")
        wanted = {
            "enabledMcpjsonServers": [SERVER],
            "permissions": allowed,
            **({} if site.portable else _sandbox(site.fam)),
            "hooks": hooks,
        }
        rules = {kind: setting(site.main.top / SHARED, "permissions", kind) for kind in _RESTRAINTS}
        copied = {
            kind: [*map(Theirs, each)] for kind, each in rules.items() if each and isinstance(each, list)
        }
        local = Config(site.main, LOCAL, wanted)  # worktrees read the main checkout's, not their own
        return [
            Config(site.work, ".mcp.json", _server(site.portable)),
            Config(site.work, SHARED, wanted | {"permissions": allowed | copied}, instead=local),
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
        own, known = Belongings(wake, self.name, claude_home()), setting(records()) or {}
        main, chosen = str(wake.main or wake.place.top), setting(claude_home() / "settings.json") or {}
        project = setting(records(), "projects", main) or {}
        servers = own.servers(known.get("mcpServers")) | own.servers(project.get("mcpServers"))
        trust = {"hasTrustDialogAccepted": bool(project.get("hasTrustDialogAccepted"))}
        copied = {key: known[key] for key in _RECORDED if key in known} | {
            "mcpServers": servers,
            "projects": dict.fromkeys((main, str(wake.place.top)), trust),
        }
        local, unused = setting(Path(main, LOCAL)) or {}, payer(wake.place.top, wake.args).unused
        given = {
            name: value for name, value in local.get("env", {}).items() if re.fullmatch(_VARIABLES, name)
        }
        given = {
            name: value for name, value in ((chosen.get("env") or {}) | given).items() if name not in unused
        }
        chosen |= {"env": given} | {key: local[key] for key in ("apiKeyHelper",) if key in local}
        copies = {".claude.json": codec.encode(copied), ".claude/settings.json": codec.encode(chosen)}
        env = access.variables(_VARIABLES)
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
                claude_home() / LOGIN,
                f".claude/{LOGIN}",
                _RENEWS,
                ("claudeAiOauth",),
                ("mcpOAuth", "pluginSecrets"),
            ),
            command=str(chosen.get("apiKeyHelper", "")),
        )

    def payer(self, top: Path | None, args: Sequence[str]) -> Payer:
        return payer(top, args)

    def interactive(self, wake: Wake) -> list[str]:
        return [
            *("claude", *option("--resume", wake.resume)),
            *("--mcp-config", json.dumps(plain(_server())), *option("--model", self.model(wake.args))),
        ]

    def call_in(self, tool: str, arguments: Json, cwd: str) -> Called:
        return as_call(Block(name=tool, input=arguments))

    def trust(self, site: Site, grants: Grants) -> Trust | None:
        if setting(records(), "projects", str(site.main.top), "hasTrustDialogAccepted"):
            return None
        return Trust(
            f"To use Claude Code by hand too, run `claude` once in {quoted(site.main.top)} and trust it.",
            False,
        )

    def literal(self, text: str) -> str:
        """It attaches the file that a word such as `@notes.txt` names."""
        return re.sub(r"(?<![!-~])@", lambda _: AT_SIGN, text)


PROGRAM = _Claude()
