"""Whom Claude Code bills.

Run with `-p` it uses any key in its environment. At a terminal it first asks, and keeps the answer.
"""

import os
import sys
from pathlib import Path

from famstore.runs.payers import KEY, SUBSCRIPTION, Payer
from famstore.text import one_line
from famtui.programs.base import home, setting

API_KEY, LOGIN = "ANTHROPIC_API_KEY", ".credentials.json"
SHARED, LOCAL = ".claude/settings.json", ".claude/settings.local.json"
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
    is_in_the_keychain = sys.platform == "darwin" and "subscription" in str(
        setting(records(), "oauthAccount", "billingType")
    )
    return "your Claude subscription" * is_in_the_keychain


def payer(top: Path | None) -> Payer:
    """In the program's own order."""
    places = [claude_home() / "settings.json", *(top / name for name in (SHARED, LOCAL) if top)]
    env = dict(os.environ)
    for given in (setting(path, "env") for path in places):
        env |= {name: str(value) for name, value in given.items()} if isinstance(given, dict) else {}
    key, subscription = env.get(API_KEY, "").strip(), _subscription(env)
    approved, declined = (
        isinstance(ends := setting(records(), "customApiKeyResponses", answer), list) and key[-20:] in ends
        for answer in ("approved", "rejected")
    )
    helper, stored = (
        any(setting(path, "apiKeyHelper") for path in places),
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
