"""OpenCode, over the Agent Client Protocol. Its stream has neither all of its tokens nor its model's errors."""

import os
import re
import secrets
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from msgspec import Struct, field

from famstore.disk import codec, files
from famstore.disk.codec import Json, shaped
from famstore.errors import Damaged, Refused
from famstore.fam import repo
from famstore.loops import status
from famstore.loops.launch import Needs
from famstore.runs.events import Used
from famstore.runs.payers import KEY, SUBSCRIPTION, Payer
from famstore.sandbox import access, packages
from famstore.sandbox.cell import Mount, readable
from famstore.sandbox.logins import Login
from famstore.sandbox.masks import secrets_in
from famstore.text import one_line
from famtui.programs.acp import AcpProgram
from famtui.programs.acp_stream import Stream
from famtui.programs.base import Wake, home, main_of, option, setting, table, take_option
from famtui.programs.belongings import Belongings

_CONFIG, _DATA, _STATE, _CACHE = ".config", ".local/share", ".local/state", ".cache"
_CONFIGS = ("config.json", "opencode.json", "opencode.jsonc")
_OWN_FOLDERS = ("AGENTS.md", "agent", "agents", "command", "commands", "skills", "plugin", "plugins", "tools")
_VARIABLES = r"OPENCODE_(DISABLE|ENABLE|EXPERIMENTAL)\w*|AWS_EC2_METADATA_DISABLED"
_HOSTS = {
    "anthropic": ("api.anthropic.com",),
    "openai": ("api.openai.com", "chatgpt.com", "auth.openai.com"),
    "google": ("generativelanguage.googleapis.com",),
    "opencode": ("opencode.ai",),
    "github-copilot": ("api.githubcopilot.com",),
}
"""Its list of providers has the others'."""
_PLANS = {"openai": "ChatGPT", "github-copilot": "GitHub Copilot"}
"""The logins that can be kept in step. The second is never renewed."""
# Nothing else keeps it from installing its package for plugins, each time that it gets a new home.
_INSTALLED = b'{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}'
_MOST_STEPS = 10**7


def _folder(usual: str) -> Path:
    kind = {_DATA: "DATA", _STATE: "STATE"}.get(usual) or usual[1:].upper()
    return home(f"XDG_{kind}_HOME", Path.home() / usual) / "opencode"


def _tables(*paths: Path) -> list[Json]:
    return [found for path in paths if isinstance(found := setting(path), dict)]


def _configs(top: Path | None = None) -> list[Json]:
    """The last counts most."""
    return _tables(*(folder / name for folder in (_folder(_CONFIG), top) if folder for name in _CONFIGS))


def _model(top: Path | None, args: Sequence[str]) -> str:
    named = [*(each.get("model") for each in _configs(main_of(top))), *take_option(args, "--model", "-m")[0]]
    return str(next(filter(None, reversed(named)), ""))


def _provider(top: Path | None, args: Sequence[str]) -> str:
    """That of the model that it is told to use, or used last, or else of its first login."""
    recent = setting(_folder(_STATE) / "model.json", "recent")
    last = table(recent[0]).get("providerID") if recent and isinstance(recent, list) else ""
    logins = (name for each in _tables(_folder(_DATA) / "auth.json") for name in each)
    keyed = (name for name in _HOSTS if _keys(name))
    return str(_model(top, args) or last or next(logins, "") or next(keyed, "")).partition("/")[0]


@lru_cache(maxsize=4)
def _listed(path: Path, stamp: str, provider: str) -> Json:
    """Its list of providers has megabytes."""
    return {key: value for key, value in table(setting(path, provider)).items() if key != "models"}


def _about(provider: str) -> Json:
    return _listed(path := _folder(_CACHE) / "models.json", files.stamp(path), provider)


def _way(provider: str) -> str:
    return str(setting(_folder(_DATA) / "auth.json", provider, "type") or "")


def _keys(provider: str) -> dict[str, str]:
    """Of the variables that it would read for any provider, a run gets only this one's."""
    listed = [] if _way(provider) else _about(provider).get("env") or [f"{provider.upper()}_API_KEY"]
    own = str(
        [each["provider"].get(provider) for each in _configs() if isinstance(each.get("provider"), dict)]
    )
    names = (*re.findall(r"\{env:(\w+)\}", own), *map(str, listed))
    return {name: os.environ[name] for name in names if os.environ.get(name)}


class _Cache(Struct):
    read: int = 0
    write: int = 0


class _Tokens(Struct):
    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache: _Cache = field(default_factory=_Cache)


class _Answer(Struct):
    tokens: _Tokens
    cost: float = 0
    model: str = field(default="", name="modelID")

    def used(self) -> Used:
        """It gives 0 for a price that it does not know."""
        tokens, cache = self.tokens, self.tokens.cache
        counts = (tokens.input + cache.read + cache.write, cache.read, tokens.output + tokens.reasoning)
        return Used(*counts, self.cost or None, self.model, tokens_stored=cache.write)


class _Stream(Stream):
    def __init__(self, wake: Wake, title: str) -> None:
        super().__init__(wake, title)
        self._began = time.time()
        self._used: list[Used] = []

    def errors(self) -> list[str]:
        logs = status.runs(self._wake.agent.fam, self._wake.agent.name)[-1:]
        printed = "".join(map(status.printed, logs))
        return re.findall(r'message="stream error".*? error\.error="(?:AI_\w+: )?((?:[^"\\]|\\.)*)', printed)

    def used_so_far(self) -> list[Used]:
        """From its database, which has its sub-agents too. That is the run's to write, so it is not trusted."""
        assert self._wake.home
        path = repo.real(self._wake.home) / _DATA / "opencode/opencode.db"
        if repo.real(path) == path and path.is_file():
            with (
                suppress(sqlite3.Error, Damaged),
                closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=0.2)) as database,
            ):
                database.set_progress_handler(lambda: 1, _MOST_STEPS)
                rows = database.execute(
                    "SELECT CAST(data AS BLOB) FROM message WHERE time_created >= ? "
                    "AND json_extract(data, '$.role') = 'assistant'",
                    [self._began * 1000],
                )
                each = (shaped(codec.decode_object(data), _Answer).used() for (data,) in rows)
                self._used = [one for one in each if one.tokens_in]
        return self._used


class _OpenCode(AcpProgram):
    name, title, package, oldest = "opencode", "OpenCode", "opencode-ai", (1, 19, 5)
    stream = _Stream

    def model(self, args: object) -> str:
        """It has prices of its own, so only a run can tell whether one is known."""
        return ""

    def command(self, wake: Wake) -> list[str]:
        return [
            "opencode",
            "acp",
            "--print-logs",
            "--log-level",
            "ERROR",
            *take_option(wake.args, "--model", "-m")[1],
        ]

    def interactive(self, wake: Wake) -> list[str]:
        return ["opencode", *option("--session", wake.resume)]

    def environment(self, wake: Wake) -> dict[str, str]:
        """Unless it is told to ask, it runs any command. It also serves HTTP, to anyone who has the password."""
        ours: Json = {
            "experimental": {"continue_loop_on_deny": True},
            "agent": {"title": {"disable": True}},  # a call whose tokens it does not record
            "share": "disabled",
            "autoupdate": False,
        }
        ours |= {"model": model} if (model := _model(wake.place.top, wake.args)) else {}
        if not wake.grants.is_free:
            asks = dict.fromkeys(("bash", "edit", "webfetch"), "ask")
            ours["permission"] = asks | {"external_directory": "allow"}  # the sandbox sees to that
        return {
            "OPENCODE_CONFIG_CONTENT": codec.encode(ours).decode(),
            "OPENCODE_SERVER_PASSWORD": secrets.token_hex(16),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
        }

    def payer(self, top: Path | None, args: Sequence[str]) -> Payer:
        """A stored login comes before a variable, in a loop as at a terminal."""
        provider = _provider(top, args)
        way, name = _way(provider), one_line(provider, 70)
        if way == "oauth":
            return Payer(SUBSCRIPTION, f"your {_PLANS.get(provider, name)} subscription", self.name)
        if keys := [] if way else list(_keys(provider)):
            return Payer(KEY, f"the API key in {keys[0]}", self.name)
        has_one = way or any(table(each, "provider", provider) for each in _configs(main_of(top)))
        return Payer(KEY, f"your account with {name}", self.name) if has_one else Payer(program=self.name)

    def why_not(self, top: Path, is_confined: bool, args: Sequence[str]) -> Refused | None:
        if _way(provider := _provider(top, args)) == "oauth" and provider not in _PLANS:
            cause = f"A night could log you out of {one_line(provider, 70)}: famtui can't renew that login."
            return Refused(cause, remedy="Give it an API key instead, with `opencode auth login`.")
        return super().why_not(top, is_confined, args)

    def needs(self, wake: Wake) -> Needs:
        theirs, provider = _folder(_CONFIG), _provider(wake.place.top, wake.args)
        own, inside = Belongings(wake, self.name, theirs, f"{_CONFIG}/opencode"), f"{_CONFIG}/opencode"
        configs = {name: found for name in _CONFIGS for found in _tables(theirs / name)}
        servers: Json = {}
        for each in configs.values():
            each["mcp"] = own.servers(each.get("mcp"))
            servers |= each["mcp"]
            if isinstance(providers := each.get("provider"), dict):
                each["provider"] = {name: entry for name, entry in providers.items() if name == provider}
        copies = {f"{inside}/{name}": codec.encode(configs.get(name, {})) for name in _CONFIGS}
        copies[f"{inside}/package-lock.json"] = files.read(theirs / "package-lock.json") or _INSTALLED
        copies |= {} if (theirs / "node_modules").is_dir() else {f"{inside}/node_modules/.keep": b""}
        copies[f"{_STATE}/opencode/model.json"] = files.read(_folder(_STATE) / "model.json") or b"{}"
        logins, in_a_home = _folder(_DATA) / "auth.json", f"{_DATA}/opencode/auth.json"
        others = tuple(name for each in _tables(logins) for name in each if name != provider)
        given, models = (
            str([each.get("provider") for each in configs.values()]),
            _folder(_CACHE) / "models.json",
        )
        named = access.named(re.findall(r"\{file:([~/][^}]+)\}", given))
        return Needs(
            mounts=(
                *own.mounts(*_OWN_FOLDERS),
                *own.files_of(servers),
                *readable(*named),
                Mount(Path.home() / inside / "node_modules", theirs / "node_modules"),
                Mount(Path.home() / _CACHE / "opencode/models.json", models),
            ),
            env=access.variables(_VARIABLES) | _keys(provider),
            copies=copies,
            secrets=(*secrets_in(configs), *map(repo.read_line, named), *_keys(provider).values()),
            hosts=(
                *_HOSTS.get(provider, ()),
                *packages.hosts_in([given, str(_about(provider).get("api"))]),
            ),
            unasked=("models.dev",),
            login=Login(logins, in_a_home, "auth.openai.com", (provider,), others),
        )


PROGRAM = _OpenCode()
