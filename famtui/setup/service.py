"""A loop as a systemd user unit or a launchd agent, so that it outlives a reboot."""

import os
import plistlib
import re
from collections.abc import Sequence
from pathlib import Path

from famstore.fam.handles import Agent
from famstore.team import workplace
from famtui.programs.site import own_command

_PLACES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME")


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%") + '"'


def definition(agent: Agent, options: Sequence[str], system: str) -> str:
    fam, folder = agent.fam, str(workplace.find(agent.fam, agent.name).top)
    name = f"famtui-{re.sub(r'[^A-Za-z0-9_]+', '-', fam.name)}-{agent.name}"
    command = [*own_command(), "loop", agent.name, *options]
    env = {
        "COLLAB_ACTOR": agent.name,
        "COLLAB_ROOT": str(fam.root),
        "PATH": os.environ.get("PATH", os.defpath),
    } | {name: os.environ[name] for name in _PLACES if name in os.environ}
    if system == "launchd":
        job = {
            "Label": name,
            "ProgramArguments": command,
            "WorkingDirectory": folder,
            "EnvironmentVariables": env,
        }
        job |= dict.fromkeys(
            ("StandardOutPath", "StandardErrorPath"), str(Path.home() / f"Library/Logs/{name}.log")
        )
        text = plistlib.dumps(
            job | {"RunAtLoad": True, "KeepAlive": {"SuccessfulExit": False}, "ThrottleInterval": 30}
        ).decode()
        path = f"~/Library/LaunchAgents/{name.replace('--', '-')}.plist"
        return text.replace(
            "<plist", f"<!-- Save as {path}, then: launchctl bootstrap gui/$(id -u) {path} -->\n<plist", 1
        )
    lines = [
        f"# Save as ~/.config/systemd/user/{name}.service, then:",
        f"#   systemctl --user enable --now {name} && loginctl enable-linger",
        "[Unit]",
        f"Description=famtui wake loop for {agent.name}",
        "",
        "[Service]",
        f"WorkingDirectory={folder.replace('%', '%%')}",
        *(f"Environment={_quoted(f'{key}={value}')}" for key, value in env.items()),
        f"ExecStart={' '.join(_quoted(word).replace('$', '$$') for word in command)}",
        "KillMode=mixed",  # the loop ends its own run, and hands the mail back
        "Restart=on-failure",
        "RestartSec=30",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    return "\n".join(lines) + "\n"
