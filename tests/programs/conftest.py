"""Each program is pointed at the scripted model, with a made-up key and all its other traffic switched off."""

import json
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from support.model import Model
from support.night import PROGRAMS, agent_of
from support.sandbox import turn_on
from support.stories import put
from support.terminal import EXECUTABLE

KEY = "made-up-key-for-the-scripted-model"
CODEX = """\
model_provider = "scripted"
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
mcp_oauth_credentials_store = "file"
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = { exporter = "none", trace_exporter = "none", metrics_exporter = "none" }

[features]
plugins = false
remote_plugin = false
apps = false
in_app_updates = false
daemon_updates = false
daemon_auto_start = false
api_key_model_discovery = false

[model_providers.scripted]
name = "scripted"
base_url = "URL/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""
GEMINI = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}
QWEN = GEMINI | {"security": {"auth": {"selectedType": "openai"}}}
OPENCODE = {
    "model": "scripted/m",
    "enabled_providers": ["scripted"],
    "autoupdate": False,
    "provider": {
        "scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "URL/opencode", "apiKey": "{env:OPENAI_API_KEY}"},
            "models": {
                "m": {"cost": {"input": 10, "output": 100}, "limit": {"context": 200000, "output": 8000}}
            },
        }
    },
}
OFF = {
    **{
        f"OPENCODE_DISABLE_{name}": "1"
        for name in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    },
    "QWEN_CODE_DISABLE_PRECONNECT": "1",
    "QWEN_USAGE_STATISTICS_ENABLED": "false",
    "QWEN_TELEMETRY_ENABLED": "false",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_AUTOUPDATER": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "METADATA_SERVER_DETECTION": "none",
    "GEMINI_TELEMETRY_ENABLED": "false",
}


def _interfaces_with_a_route():
    names = {name for _, name in socket.if_nameindex()}
    tables = (Path("/proc/net", table) for table in ("route", "ipv6_route"))
    return {word for table in tables if table.exists() for word in table.read_text().split()} & names


# Most of these have a quicker twin, with another program or scripted agents. `-m "not slow"` leaves them out.
SLOW = (
    r"merge_in_the_morning\[(codex|gemini),|second_change_is_dropped|tenth_tasks|takes_a_task_and_reviews",
    r"gemini_cli_bills|(with_only_mail_it|resumes_after_a_stop).*\[qwen|waits_out_a_401.*\[opencode",
    r"(own_conversation|before_the_sandbox|full_conversation|goal_becomes|deny_rule_holds).*\[(gemini|codex)",
    r"(installs_tests|tracked_settings|primed_once).*\[gemini",
    r"(left_watched|own_choosing|doctor_proves|an_odd_path|that_is_gone|own_tokens|own_checkout_holds|logged_out_then).*\[gemini",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(re.search(each, item.name) for each in SLOW):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def model(clean_environment, tmp_path, monkeypatch):
    assert _interfaces_with_a_route() <= {"lo"}, "Run these with `make test-programs`, which isolates them."
    made, home = Model(), Path.home()
    url, path = f"http://127.0.0.1:{made.port}", f"{os.environ['PATH']}:{Path(EXECUTABLE).parent}"
    put(home / ".codex/config.toml", CODEX.replace("URL", url))
    put(home / ".gemini/settings.json", json.dumps(GEMINI))
    put(home / ".qwen/settings.json", json.dumps(QWEN))
    put(home / ".qwen/.env", f"OPENAI_BASE_URL={url}/qwen\nOPENAI_MODEL=gpt-4o\n")
    put(home / ".config/opencode/opencode.json", json.dumps(OPENCODE).replace("URL/", f"{url}/"))
    # Nothing stops OpenCode from installing its package for plugins, but that it seems to be there.
    put(
        home / ".config/opencode/package-lock.json",
        '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}',
    )
    (home / ".config/opencode/node_modules").mkdir()
    put(home / ".profile", f"PATH={path}\n")  # Codex runs commands in a login shell
    (tmp_path / "tmp").mkdir()
    keys = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"), KEY)
    places = {"ANTHROPIC_BASE_URL": url, "GOOGLE_GEMINI_BASE_URL": url, "TMPDIR": tmp_path / "tmp"}
    for name, value in (OFF | keys | places | {"PATH": path, "SHELL": shutil.which("bash")}).items():
        monkeypatch.setenv(name, str(value))
    yield made
    made.stop()


@pytest.fixture(params=PROGRAMS)
def agent(request, repo, model):
    return agent_of(repo, model, request.param)


@pytest.fixture
def confined(clean_environment):
    """The sandbox is on, as it is for a user. The other tests are of the allow lists, for when it is off."""
    turn_on()
