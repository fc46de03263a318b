"""Claude Code, Codex and Gemini CLI: where each reads its settings, and what famtui needs in them.

No file holds an identity. The worktree that a server starts in says whose it is.
"""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from famstore.disk.codec import Json
from famstore.team.worktrees import Workplace
from famtui.harness.merging import Exactly, Ours, merge_json, merge_toml

SERVER = "famtui"
_CALL_SECONDS = 600
_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")
# An entry that runs ours, and nothing else.
_OUR_HOOK = r"""^(?!.*"command": .*"command": ).*["/ ]famtui'? hook\""""


def own_command() -> list[str]:
    """This famtui by absolute path, since an agent program may start it with another PATH."""
    for script in (os.path.abspath(sys.argv[0]), os.path.join(os.path.dirname(sys.executable), "famtui")):
        if os.path.basename(script) == "famtui" and os.path.isfile(script):
            return [script]
    return [sys.executable, "-P", "-m", "famtui"]  # -P keeps the project's own modules off the path


class Site(NamedTuple):
    """Where one agent works, and what its program must reach from there."""

    work: Workplace
    main: Workplace
    root: Path
    command: list[str]

    def server(self, **more: object) -> Json:
        return {"command": self.command[0], "args": Exactly([*self.command[1:], "serve"]), **more}

    def hooks(self, timeout: int, *events: str) -> Json:
        entry = {
            "hooks": [{"type": "command", "command": shlex.join([*self.command, "hook"]), "timeout": timeout}]
        }
        return {"hooks": {event: [Ours(entry, _OUR_HOOK)] for event in events}}


class Config(NamedTuple):
    place: Workplace
    path: str
    wanted: Json
    comments: bool = False

    def merged(self, text: str) -> str:
        if self.path.endswith(".toml"):
            return merge_toml(text, self.wanted)
        return merge_json(text, self.wanted, comments=self.comments)


class Program(NamedTuple):
    title: str
    configs: Callable[[Site], list[Config]]
    """The first registers the server."""
    trust: Callable[[Site], str]
    """What only the user can do."""


def _claude(site: Site) -> list[Config]:
    server = site.server(type="stdio", timeout=_CALL_SECONDS * 1000)
    settings = {
        "enabledMcpjsonServers": [SERVER],
        "permissions": {"allow": [f"mcp__{SERVER}__*"]},
        "sandbox": {"filesystem": {"allowWrite": [str(site.root)]}},
        **site.hooks(10, *_EVENTS),
    }
    shared = ".claude/settings.json"
    # To spare a tracked file, use the local one. Worktrees read the main checkout's, not their own.
    place, path = (
        (site.main, ".claude/settings.local.json") if site.work.is_tracked(shared) else (site.work, shared)
    )
    return [Config(site.work, ".mcp.json", {"mcpServers": {SERVER: server}}), Config(place, path, settings)]


def _codex(site: Site) -> list[Config]:
    server = site.server(
        startup_timeout_sec=30, tool_timeout_sec=_CALL_SECONDS, default_tools_approval_mode="approve"
    )
    wanted = {
        "mcp_servers": {SERVER: server},
        "sandbox_workspace_write": {"writable_roots": [str(site.root)]},
    }
    # Codex reads a linked worktree's hooks from the main checkout.
    return [
        Config(site.work, ".codex/config.toml", wanted),
        Config(site.main, ".codex/hooks.json", site.hooks(10, *_EVENTS)),
    ]


def _gemini(site: Site) -> list[Config]:
    wanted = {
        "mcpServers": {SERVER: site.server(timeout=_CALL_SECONDS * 1000, trust=True)},
        "tools": {"sandboxAllowedPaths": [str(site.root)]},
        **site.hooks(10_000, "SessionStart", "BeforeAgent", "AfterAgent", "PreCompress"),  # milliseconds here
    }
    return [Config(site.work, ".gemini/settings.json", wanted, comments=True)]


def _quoted(place: Workplace) -> str:
    return shlex.quote(str(place.top))


PROGRAMS = {
    "claude": Program(
        "Claude Code",
        _claude,
        lambda site: (
            f"Run `claude` once in {_quoted(site.main)} and trust the folder. Its worktrees share that."
        ),
    ),
    "codex": Program(
        "Codex",
        _codex,
        lambda site: (
            f"Run `codex` once in {_quoted(site.work)} and trust the project, then its hooks in /hooks."
        ),
    ),
    "gemini": Program(
        "Gemini CLI",
        _gemini,
        lambda site: f"Run `gemini` once in {_quoted(site.work)} and trust the folder.",
    ),
}
