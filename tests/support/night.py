"""Agents that are the real programs, each named for its program, and the turns that script their model."""

import json
import re
from pathlib import Path

import tomlkit

from famstore.loops import status
from support.fams import git
from support.in_process import document
from support.loops import last_events
from support.project import Project
from support.stories import put
from support.terminal import Terminal

PROGRAMS = ("claude", "codex", "gemini")
PRESETS = ("opencode", "qwen")
LONG_PATIENCE = 240
MAKEFILE = "test:\n\t@touch .tested && echo tests pass\n"


def _code(tool, argument):
    """Codex's model reaches every tool from JavaScript."""
    return {
        "tool": "exec",
        "input": f'// @exec: {{"yield_time_ms": 600000}}\ntext(await tools.{tool}({json.dumps(argument)}))',
    }


def with_makefile(repo):
    put(repo / "Makefile", MAKEFILE)
    put(repo / ".gitignore", ".tested\n")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Add the tests")
    return repo


class Agent:
    def __init__(self, project, model, program):
        self.project, self.model, self.name = project, model, program
        self.worktree = project.worktrees[program]

    def shell(self, command, **more):
        if self.name == "codex":
            return _code("exec_command", {"cmd": command, "yield_time_ms": 30000, **more})
        tool = {"claude": "Bash", "opencode": "bash"}.get(self.name, "run_shell_command")
        return {"tool": tool, "args": {"command": command, **more}}

    def write(self, path, line):
        if self.name == "codex":
            return _code("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch")
        key = "filePath" if self.name == "opencode" else "file_path"
        args = {key: str(self.worktree / path), "content": f"{line}\n"}
        return {"tool": {"claude": "Write", "opencode": "write"}.get(self.name, "write_file"), "args": args}

    def tool(self, name, /, **args):
        if self.name == "codex":
            return _code(f"mcp__famtui__{name}", args)
        prefix = {"gemini": "mcp_famtui_", "opencode": "famtui_"}.get(self.name, "mcp__famtui__")
        return {"tool": prefix + name, "args": args}

    def helper(self):
        """Starts a sub-agent, and waits for it. The next turn of the script is the sub-agent's."""
        job = {"description": "Look", "prompt": "Look around"}
        if self.name == "codex":
            job = {"task_name": "look", "message": "Look around"}
            return {"tool": "spawn_agent", "namespace": "collaboration", "args": job}
        if self.name == "gemini":
            return {"tool": "invoke_agent", "args": {"agent_name": "generalist", "prompt": "Look around"}}
        kind = "general" if self.name == "opencode" else "general-purpose"
        tool = {"claude": "Agent", "opencode": "task", "qwen": "agent"}[self.name]
        return {"tool": tool, "args": job | {"subagent_type": kind, "run_in_background": False}}

    def trust(self):
        """Record what the program's own dialog records."""
        home = Path.home()
        if self.name == "claude":
            put(
                home / ".claude.json",
                json.dumps({"projects": {str(self.project.repo): {"hasTrustDialogAccepted": True}}}),
            )
        elif self.name == "codex":
            with open(home / ".codex/config.toml", "a") as config:
                config.write(f'\n[projects.{json.dumps(str(self.project.repo))}]\ntrust_level = "trusted"\n')
        elif self.name == "gemini":
            put(home / ".gemini/trustedFolders.json", json.dumps({str(self.worktree): "TRUST_FOLDER"}))

    def configure(self, **values):
        """Set these in its table of the settings. None takes one out."""
        path = self.project.root / ".famtui/settings.toml"
        settings = tomlkit.parse(path.read_text())
        for key, value in values.items():
            settings["agents"][self.name].pop(key, None)
            settings["agents"][self.name].update({} if value is None else {key: value})
        path.write_text(tomlkit.dumps(settings))

    def wake(self, text, *turns, runs=1, env=None):
        """Send mail, and let `famtui loop` make that many runs. Gives its exit status and its screen."""
        self.model.play(self.name, *turns)
        if text:
            assert operator(self.project, "send", self.name, text)[0] == 0
        return operator(self.project, "loop", self.name, "--max-total", runs, env=env)

    def mail(self):
        """How many messages are in each folder."""
        states = ("new", "processing", "cur", "parked")
        counts = {state: len(self.project.ids(f"{self.name}/{state}")) for state in states}
        return {state: number for state, number in counts.items() if number}

    def commits(self):
        return git(self.worktree, "log", "--format=%s", "main..").splitlines()

    def events(self):
        return last_events(self.project.fam, self.name)

    def transcript(self):
        return status.outputs(self.project.fam, self.name, 1)[0][1]

    def refused(self):
        """What the operator is told was refused."""
        return sorted(f["summary"] for f in findings(self.project) if f["kind"] == "needs_permission")


def operator(project, *args, env=None):
    """A command at the operator's terminal. Gives its exit status and its screen."""
    with Terminal(*args, cwd=project.repo, env=env, size=(400, 80), patience=LONG_PATIENCE) as terminal:
        return terminal.finish(), terminal.text


def set_ask_wait(project, seconds):
    path = project.root / ".famtui/settings.toml"
    path.write_text(re.sub(r"(# )?ask_wait = .*", f"ask_wait = {seconds}", path.read_text()))


def findings(project):
    return document("status", cwd=project.repo)["findings"]


def agent_of(repo, model, program):
    """The one agent of a new fam, after only the trust step that `init` names."""
    agent = Agent(Project(with_makefile(repo), program), model, program)
    set_ask_wait(agent.project, 0)
    if any("trust" in step for step in agent.project.report["next"]):
        agent.trust()
    return agent
