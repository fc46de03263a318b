"""Whom Claude Code bills.

Run with `-p` it uses any key in its environment. At a terminal it first asks, and keeps the answer.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from famstore.disk.codec import Json
from famstore.errors import Damaged
from famstore.runs.payers import KEY, SUBSCRIPTION, Payer
from famstore.text import one_line
from famtui.programs.base import home, main_of, setting, table, take_option
from famtui.programs.config_edit import read_json

API_KEY, LOGIN = "ANTHROPIC_API_KEY", ".credentials.json"
SHARED, LOCAL = ".claude/settings.json", ".claude/settings.local.json"
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_CLOUDS = {"BEDROCK": "Amazon Bedrock", "VERTEX": "Google Cloud", "FOUNDRY": "Microsoft Foundry"}


def claude_home() -> Path:
    return home("CLAUDE_CONFIG_DIR", Path.home() / ".claude")


def records() -> Path:
    return home("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"


def _subscription(env: dict[str, str]) -> str:
    if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return "the Claude subscription of CLAUDE_CODE_OAUTH_TOKEN"
    if "user:inference" in str(setting(claude_home() / LOGIN, "claudeAiOauth", "scopes")):
        plan = one_line(str(setting(claude_home() / LOGIN, "claudeAiOauth", "subscriptionType") or ""), 20)
        return " ".join(f"your Claude {plan.capitalize()} subscription".split())
    if (claude_home() / LOGIN).exists() and setting(claude_home() / LOGIN) is None:
        return "your Claude login, whose file can't be read"
    is_in_the_keychain = sys.platform == "darwin" and "subscription" in str(
        setting(records(), "oauthAccount", "billingType")
    )
    return "your Claude subscription" * is_in_the_keychain


def _given(top: Path | None, args: Sequence[str]) -> Any:
    """The operator's own `--settings`: JSON, or the name of a file."""
    for given in take_option(args, "--settings")[0][-1:]:
        with suppress(Damaged):
            return read_json(given) if given.lstrip().startswith("{") else setting((top or Path()) / given)
    return None


def _layers(top: Path | None, args: Sequence[str]) -> list[Json]:
    """Its settings, of which the last counts most. A worktree has the main checkout's local ones."""
    main = main_of(top)
    places = [
        claude_home() / "settings.json",
        *([top / SHARED] if top else []),
        *([main / LOCAL] if main else []),
    ]
    found = [
        *map(setting, places),
        _given(top, args),
        *(setting(Path(each, "managed-settings.json")) for each in _MANAGED),
    ]
    return [table(each) for each in found]


def payer(top: Path | None, args: Sequence[str]) -> Payer:
    """In the program's own order."""
    env, layers = dict(os.environ), _layers(top, args)
    for each in layers:
        env |= {name: str(value) for name, value in table(each, "env").items()}
    key, subscription = env.get(API_KEY, "").strip(), _subscription(env)
    approved, declined = (
        isinstance(ends := setting(records(), "customApiKeyResponses", answer), list) and key[-20:] in ends
        for answer in ("approved", "rejected")
    )
    helper, stored = (
        any(each.get("apiKeyHelper") for each in layers),
        setting(records(), "primaryApiKey"),
    )
    uses_key = bool(key) and (approved or not (declined or subscription or helper or stored))
    keys = {
        **{
            f"your {name} account": env.get(f"CLAUDE_CODE_USE_{cloud}", "").lower()
            in ("1", "true", "yes", "on")
            for cloud, name in _CLOUDS.items()
        },
        "the token in ANTHROPIC_AUTH_TOKEN": env.get("ANTHROPIC_AUTH_TOKEN"),
        f"the API key in {API_KEY}": uses_key,
        "the API key that your apiKeyHelper gives": helper,
        "the API key of your Claude Console login": stored and not subscription,
    }
    unused = (API_KEY,) * bool(key and not uses_key)
    if name := next(filter(keys.get, keys), ""):
        return Payer(KEY, name, "claude", unused)
    return Payer(SUBSCRIPTION * bool(subscription), subscription, "claude", unused)
