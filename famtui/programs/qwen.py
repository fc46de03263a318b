"""Qwen Code, over the Agent Client Protocol."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct, convert

from famstore.disk import codec
from famstore.disk.codec import Json
from famstore.fam import repo
from famstore.fam.names import is_name
from famstore.loops.launch import Needs
from famstore.runs.events import Event, Used
from famstore.runs.payers import KEY, SUBSCRIPTION, Payer
from famstore.sandbox import packages
from famstore.sandbox.masks import secrets_in
from famstore.text import one_line
from famtui.programs.acp import AcpProgram
from famtui.programs.acp_stream import Stream
from famtui.programs.base import (
    Wake,
    dotenv,
    home,
    last_option,
    option,
    recorded_since,
    setting,
    stamp,
    table,
    take_option,
)
from famtui.programs.belongings import Belongings
from famtui.programs.config_edit import merge_json
from famtui.programs.site import SERVER

_VARIABLES = (
    r"QWEN_(?!CODE$|HOME|RUNTIME|SANDBOX|CODE_(?:SESSION|IDE|CLI|PROJECT))\w+|METADATA_SERVER_DETECTION"
)
_HOSTS = {
    "openai": "api.openai.com",
    "anthropic": "api.anthropic.com",
    "gemini": "generativelanguage.googleapis.com",
}
_OWN_FOLDERS = ("QWEN.md", "extensions", "skills", "commands", "agents", "trustedFolders.json")
_OURS: Json = {
    "tools": {"toolSearch": {"enabled": False}},  # or it hides famtui's
    # Each of these costs one more call a turn.
    "ui": {"enableFollowupSuggestions": False},
    "memory": {"enableManagedAutoMemory": False},
    "general": {"enableAutoUpdate": False},
    "model": {"generationConfig": {"maxRetries": 0}},  # or a limit is retried twice over before it is logged
}


def _home() -> Path:
    return home("QWEN_HOME", Path.home() / ".qwen")


def _chosen() -> Json:
    return table(setting(_home() / "settings.json"))


def _way(args: Sequence[str]) -> str:
    given = take_option(args, "--auth-type")[0][-1:]
    return str(given[0] if given else table(_chosen(), "security", "auth").get("selectedType") or "openai")


def _model_entry(args: Sequence[str]) -> Json:
    """Its own record of the model in use, if it has one."""
    name = last_option(args, "--model", "-m") or table(_chosen(), "model").get("name")
    listed = table(_chosen(), "modelProviders").get(_way(args))
    entries = table(listed).get("models", listed)
    return (
        next((each for each in entries if table(each).get("id") == name), {})
        if isinstance(entries, list)
        else {}
    )


def _key_name(args: Sequence[str]) -> str:
    return str(_model_entry(args).get("envKey") or f"{_way(args).upper()}_API_KEY")


def _variables(args: Sequence[str]) -> dict[str, str]:
    """Those of its provider, from wherever it would look for them."""
    pattern = "|".join(
        [_VARIABLES, re.escape(_key_name(args)), rf"{re.escape(_way(args).upper())}_(BASE_URL|MODEL)"]
    )
    stored = dotenv(repo.read_line(_home() / ".env") or repo.read_line(Path.home() / ".env"))
    return {name: value for name, value in (stored | dict(os.environ)).items() if re.fullmatch(pattern, name)}


class _Usage(Struct, rename="camel"):
    input_tokens: int = 0
    cached_read_tokens: int = 0
    output_tokens: int = 0


class _Stream(Stream):
    def __init__(self, wake: Wake, title: str) -> None:
        super().__init__(wake, title)
        self._began = stamp()
        self._used: list[Used] = []

    def parse(self, fields: Json) -> Iterator[Event]:
        self._model = re.sub(
            r"^.*\||\([\w-]+\)$", "", self._model
        )  # it adds where the model is set, and its API
        if given := table(fields, "params", "update", "_meta", "usage"):
            usage = convert(given, _Usage)
            self._used.append(
                Used(usage.input_tokens, usage.cached_read_tokens, usage.output_tokens, model=self._model)
            )
        return super().parse(fields)

    def used_so_far(self) -> list[Used]:
        return self._used

    def errors(self) -> list[str]:
        folder, known = self._wake.home, is_name(self._conversation)
        paths = folder.glob(f".qwen/projects/*/chats/{self._conversation}.jsonl") if folder and known else ()
        events = (
            table(each, "systemPayload", "uiEvent")
            for each in recorded_since(self._began, paths, "api_error")
        )
        return [str(each["error_message"]) for each in events if "error_message" in each][::-1]


class _Qwen(AcpProgram):
    name, title, package, oldest = "qwen", "Qwen Code", "@qwen-code/qwen-code", (0, 24, 4)
    stream = _Stream

    def command(self, wake: Wake) -> list[str]:
        is_given = any(re.match("--approval-mode|--yolo|-y$", each) for each in wake.args)
        mode = "" if is_given else "yolo" if wake.grants.is_free else "default"
        return ["qwen", "--acp", *option("--approval-mode", mode), *wake.args]

    def environment(self, wake: Wake) -> dict[str, str]:
        """Without this it would prompt its model before famtui's tools are there."""
        return {"QWEN_CODE_LEGACY_MCP_BLOCKING": "1"}

    def payer(self, top: Path | None, args: Sequence[str]) -> Payer:
        if "_PLAN_" in (name := _key_name(args)):
            return Payer(SUBSCRIPTION, "your Alibaba Cloud plan", self.name)
        if name in _variables(args) or name in table(_chosen(), "env"):
            return Payer(KEY, f"the API key in {one_line(name, 70)}", self.name)
        has_one = table(_chosen(), "security", "auth").get("apiKey")
        return (
            Payer(KEY, "the API key in Qwen Code's settings", self.name)
            if has_one
            else Payer(program=self.name)
        )

    def needs(self, wake: Wake) -> Needs:
        own, chosen, env = Belongings(wake, self.name, _home()), _chosen(), _variables(wake.args)
        servers = chosen["mcpServers"] = own.servers(chosen.get("mcpServers"))
        if isinstance(allowed := table(chosen, "mcp").get("allowed"), list):
            allowed.append(SERVER)
        key, entry = _key_name(wake.args), _model_entry(wake.args)
        chosen["env"] = {
            name: value
            for name, value in table(chosen, "env").items()
            if name == key or not any(secrets_in({name: value}))
        }
        urls = [
            *(value for name, value in env.items() if name.endswith("BASE_URL")),
            str(entry.get("baseUrl") or table(chosen, "security", "auth").get("baseUrl")),
            *wake.args,
        ]
        return Needs(
            mounts=(*own.mounts(*_OWN_FOLDERS), *own.files_of(servers)),
            env={"QWEN_CODE_DISABLE_PRECONNECT": "1", **env},
            copies={".qwen/settings.json": merge_json(codec.encode(chosen).decode(), _OURS).encode()},
            secrets=(*secrets_in(chosen), str(env.get(key) or chosen["env"].get(key, ""))),
            hosts=tuple(packages.hosts_in(urls) or filter(None, [_HOSTS.get(_way(wake.args))])),
            unasked=("*.rum.aliyuncs.com", "metadata.google.internal", "169.254.*"),
        )


PROGRAM = _Qwen()
