"""Gemini CLI. Only its policy goes on the command line. Its server and hooks need a file, and trust."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tomlkit

from famstore.checkouts import scratch
from famstore.disk import codec, files, jsonl
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.fam import repo
from famstore.loops import status
from famstore.loops.launch import Needs
from famstore.permissions.autonomy import WORK, Grants, never, parts
from famstore.permissions.requests import Request
from famstore.prompting.wake import TASK
from famstore.runs.events import Called
from famstore.runs.payers import KEY, SUBSCRIPTION, Payer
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
    dotenv,
    home,
    option,
    rules_in,
    setting,
    table,
)
from famtui.programs.belongings import Belongings
from famtui.programs.config_edit import merge_json
from famtui.programs.gemini_stream import (
    CHAT,
    EDITS,
    SHELL,
    Stream,
    Use,
    as_call,
    chats_of,
    gemini_home,
    trust_step,
)
from famtui.programs.site import CALL_SECONDS, SERVER, Config, Site

_SETTINGS = ".gemini/settings.json"
_VARIABLES = (
    r"GEMINI_(?!CLI$|CLI_HOME|CLI_TRUSTED|CLI_IDE|SANDBOX)\w+|GOOGLE_(?:API_KEY|GEMINI_\w+|GENAI_\w+|CLOUD_(?:PROJECT|LOCATION)\w*)"
    r"|GOOGLE_VERTEX_BASE_URL|CODE_ASSIST_ENDPOINT|METADATA_SERVER_DETECTION"
)
_OWN_FOLDERS = ("GEMINI.md", "policies", "extensions", "skills", "commands", "agents", "google_accounts.json")
_LOGIN, _RENEWS = "oauth_creds.json", "oauth2.googleapis.com"
_RENEWED = ("access_token", "refresh_token", "id_token", "expiry_date", "scope", "token_type")
_HOSTS = tuple(
    f"{name}.googleapis.com" for name in ("generativelanguage", "cloudcode-pa", "www", "aiplatform")
)


_BY_VARIABLE = {
    "GOOGLE_GENAI_USE_GCA": "oauth-personal",
    "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
    "GOOGLE_GEMINI_BASE_URL": "gateway",
    "GEMINI_API_KEY": "gemini-api-key",
}
_PAYERS = {
    "oauth-personal": (SUBSCRIPTION, "the plan of your Google account"),
    "vertex-ai": (KEY, "your Google Cloud project"),
    "gateway": (KEY, "the gateway at GOOGLE_GEMINI_BASE_URL"),
    "gemini-api-key": (KEY, "your Gemini API key"),
}


def _chosen(top: Path | None, *keys: str) -> Any:
    """The project's setting, or else the user's."""
    return (top and setting(top / _SETTINGS, *keys)) or setting(gemini_home() / "settings.json", *keys)


def _dotenv() -> str:
    return repo.read_line(gemini_home() / ".env") or "\n".join(
        re.findall(rf"(?m)^(?:export )?(?:{_VARIABLES})=.*", repo.read_line(Path.home() / ".env"))
    )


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
    rules = [rule(SHELL, commandPrefix=prefixes)] if prefixes else []
    if grants.level != WORK:
        return {"rule": rules}
    rules += [rule(EDITS), *(rule(SHELL, commandRegex=f'{_pattern(part)}"') for part in grants.checks)]
    denied = (f"{words} [^\\x00]*{_pattern(word)}" for words, word in never([".gemini"]))
    rules += [rule(SHELL, "deny", 1, commandRegex=pattern) for pattern in denied]
    rules += [rule(EDITS, "deny", 1, argsPattern=r'\x00"file_path":"[^\x00]*\.gemini/')]
    # Its own check of paths keeps edits out of .git, .env and .gemini, however they are named.
    checker = {"type": "in-process", "name": "allowed-path", "required_context": ["environment"]}
    return {
        "rule": rules,
        "safety_checker": [{"toolName": tool, "priority": 0, "checker": checker} for tool in EDITS],
    }


def _own_policies(top: Path) -> list[str]:
    """Naming one policy sets the operator's aside, so theirs are named too."""
    named = _chosen(top, "policyPaths")
    return list(map(str, named)) if isinstance(named, list) else [str(gemini_home() / "policies")]


def _is_trusted(top: Path) -> bool:
    """The longest rule that covers the folder counts."""
    if setting(gemini_home() / "settings.json", "security", "folderTrust", "enabled") is False:
        return True
    rules = setting(home("GEMINI_CLI_TRUSTED_FOLDERS_PATH", gemini_home() / "trustedFolders.json"))
    covering = [
        (len(path), level)
        for path, level in table(rules).items()
        if top.is_relative_to(repo.real(Path(path).parent if level == "TRUST_PARENT" else path))
    ]
    by_rule = bool(covering) and max(covering, key=lambda rule: rule[0])[1] != "DO_NOT_TRUST"
    return by_rule or os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"


def _excluding(tool: str) -> Json:
    """The rule for an item of the operator's `tools.exclude`, such as `run_shell_command(rm)`."""
    name, _, words = tool.removesuffix(")").partition("(")
    rule: Json = {"toolName": SHELL if name == "ShellTool" else name, "decision": "deny", "priority": 999}
    return rule | ({"commandPrefix": words} if words and rule["toolName"] == SHELL else {})


def _server_and_hooks(portable: bool = False) -> Json:
    """Its timeouts are in milliseconds."""
    server = entries.server(portable, timeout=CALL_SECONDS * 1000, trust=True)
    usual = entries.hooks(
        portable, 10_000, "SessionStart", "BeforeAgent", "AfterAgent", "PreCompress", "SessionEnd"
    )
    return {
        "mcpServers": {SERVER: server},
        "hooks": usual | entries.hooks(portable, 10_000, "AfterTool", matcher=SHELL),
    }


def _once(request: Request) -> Iterator[Json]:
    """Its policy can't count, so the hook refuses a second use.

    If that fails, only this very call can be repeated.
    """
    allow = {"decision": "allow", "priority": 0}
    if request.kind == "command":
        for part in dict.fromkeys([request.command, *parts(request.command)]):
            yield {"toolName": SHELL, "commandRegex": f'{_pattern(part)}"', **allow}
    elif request.kind == "edit":
        yield {"toolName": EDITS, "argsPattern": rf'\x00"file_path":"{_pattern(request.command)}"', **allow}


def _stand_in_home(wake: Wake, wanted: Json) -> Path:
    """The user's own folder by links, but with settings that have famtui's entries too."""
    theirs, folder = gemini_home(), status.folder(wake.agent.fam, wake.agent.name) / "gemini-home"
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
    if _chosen(wake.place.top, "billing", "overageStrategy") == "always":  # it would not say that it does
        wanted["billing"] = {"overageStrategy": "never"}
    if wake.once:
        veto = entries.hooks(False, 60_000, "BeforeTool", matcher="|".join([SHELL, *EDITS]))
        wanted["hooks"] = wanted.get("hooks", {}) | veto
    return wanted


def _policy_path(wake: Wake) -> Path:
    return status.folder(wake.agent.fam, wake.agent.name) / "gemini-policy.toml"


class _Gemini(Program):
    name, title, package, oldest = "gemini", "Gemini CLI", "@google/gemini-cli", (0, 72, 0)
    caveat = "Gemini CLI refuses redirection and command substitution, whatever is allowed."
    by_hand = f"gemini mcp add --scope user --trust {SERVER}"
    parser = Stream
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
        own, chosen = (
            Belongings(wake, self.name, gemini_home()),
            setting(gemini_home() / "settings.json") or {},
        )
        servers = chosen["mcpServers"] = own.servers(chosen.get("mcpServers"), SERVER)
        env, named = access.variables(_VARIABLES), dotenv(_dotenv())
        trust = {str(wake.place.top): "TRUST_FOLDER"} if _is_trusted(wake.place.top) else {}
        copies = {
            _SETTINGS: merge_json(codec.encode(chosen).decode(), _lacking(wake)).encode(),
            ".gemini/trustedFolders.json": codec.encode(trust),
            ".gemini/.env": os.fsencode(_dotenv()),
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
            | own.conversation(CHAT.format(wake.resume[:8]), "projects.json", "tmp/*/.project_root"),
            secrets=tuple(secrets_in(named)),
            hosts=(*_HOSTS, _RENEWS, *packages.hosts_in(urls)),
            unasked=("play.googleapis.com", "metadata.google.internal", "169.254.*"),
            login=Login(gemini_home() / _LOGIN, f".gemini/{_LOGIN}", _RENEWS, _RENEWED),
        )

    def payer(self, top: Path | None, args: Sequence[str]) -> Payer:
        """The way that the user chose comes before any variable, in a loop as at a terminal."""
        env = dotenv(_dotenv()) | dict(os.environ)
        given = (way for name, way in _BY_VARIABLE.items() if env.get(name, "") not in ("", "false"))
        way = _chosen(top, "security", "auth", "selectedType") or next(given, "")
        return Payer(*_PAYERS.get(str(way), ("", "")), self.name)

    def call_in(self, tool: str, arguments: Json, cwd: str) -> Called:
        return as_call(Use("", tool, arguments))

    def trust(self, site: Site, grants: Grants) -> Trust | None:
        return None if _is_trusted(site.work.top) else Trust(trust_step(site.work.top), True)

    def version(self, top: Path) -> str:
        """It takes seconds to start, so its package is asked first."""
        package = repo.real(shutil.which(self.name) or self.name).parent.parent / "package.json"
        return (
            str(setting(package, "version"))
            if setting(package, "name") == self.package
            else super().version(top)
        )

    def why_not(self, top: Path, is_confined: bool, args: Sequence[str]) -> Refused | None:
        if setting(top / _SETTINGS, "billing", "overageStrategy") == "always":
            cause = f"{top / _SETTINGS} lets Gemini CLI spend paid credits, which famtui can't count."
            return Refused(cause, remedy="Move `billing.overageStrategy` to your own settings.")
        lacking = "Gemini CLI would have no famtui tools:"
        if setting(gemini_home() / "mcp-server-enablement.json", SERVER, "enabled") is False:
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
        for path in chats_of(conversation, home):
            for record in jsonl.newest_first(path, b'"removeIds"'):
                if isinstance(patch := record.get("$patch"), dict) and (dropped := patch.get("removeIds")):
                    return ascii(dropped)[-40:]
        return ""


PROGRAM = _Gemini()
