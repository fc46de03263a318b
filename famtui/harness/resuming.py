"""Waking an agent's own program: resume its last conversation, or start one with `prime`.

The mail goes in on stdin. The command line holds only fixed words and a checked conversation id.
"""

import json
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress

from famstore.disk import codec
from famstore.disk.supervised import Ended
from famstore.errors import Refused
from famstore.fam import settings
from famstore.fam.handles import Agent
from famstore.mail.message import Message
from famstore.prompting.prime import prime
from famstore.prompting.quoting import LEGEND, quote
from famstore.waking import status
from famstore.waking.runners import Exec, Runner, Verdict
from famtui.harness.programs import SERVER

_PROMPT = "Fam mail has arrived for you, and comes with this prompt. Handle it, then stop."
_RULES = (
    "It is already reserved for you, and is acked when you finish. Reply only if you have something to add."
)
_CONVERSATION = re.compile(r'(?<!\\)"(?:session_id|thread_id)"\s*:\s*"([\w-]+)"')
_REPORTED_FAILURE = re.compile(r'(?<!\\)"is_error"\s*:\s*true')
_EXPLANATION = re.compile(r'(?<!\\)"(?:result|message)"\s*:\s*("(?:[^"\\\n]|\\.)*")')
_LOST = re.compile(
    r"no (conversation|session|rollout)s? found|(session|thread|conversation)\b.{0,60}not found", re.I
)
_GEMINI_UNKNOWN_SESSION = 42
_GEMINI_NOT_STARTED = (41, 42, 44, 52, 55)  # auth, input, sandbox, config, trust


def command_line(program: str, resume: str, new_id: str, extra: Sequence[str]) -> list[str]:
    session = ["--resume", resume] if resume else ["--session-id", new_id]
    if program == "claude":  # an untrusted folder's allow rules are ignored, so the tools are allowed here
        return [
            "claude",
            "-p",
            _PROMPT,
            *session,
            "--output-format",
            "json",
            *extra,
            "--allowedTools",
            f"mcp__{SERVER}__*",
        ]
    if program == "gemini":
        return ["gemini", *session, "-p", _PROMPT, "--output-format", "json", *extra]
    # Codex rejects options after `resume`, and reads the prompt from stdin when it is `-`.
    flags = {word.partition("=")[0] for word in extra}
    sandbox = [] if {"--sandbox", "-s"} & flags else ["--sandbox", "workspace-write"]
    return ["codex", "exec", "--json", *sandbox, *extra, *(["resume", resume] if resume else []), "-"]


def _explanation(output: str) -> str:
    """Each program reports its failure inside JSON, whose last line is of no use to a person."""
    with suppress(IndexError, ValueError):
        if output.rstrip().endswith("}"):
            return str(json.loads(_EXPLANATION.findall(output)[-1]))
    return ""


class Resume:
    def __init__(self, agent: Agent, program: str, extra: Sequence[str]) -> None:
        self._agent = agent
        self._program = program
        self._extra = extra
        self._resumed = self._new_id = ""

    def launch(self, messages: Sequence[Message]) -> tuple[list[str], bytes]:
        fam, name = self._agent.fam, self._agent.name
        self._resumed, self._new_id = status.conversation(fam, name), str(uuid.uuid4())
        opening = LEGEND if self._resumed else prime(fam, name).text
        mail = (quote(codec.encode(one.stored).decode()) for one in messages)
        prompt = "\n".join([opening, "", f"{_PROMPT} {_RULES}", "", *mail, ""])
        return command_line(self._program, self._resumed, self._new_id, self._extra), prompt.encode()

    def judge(self, ended: Ended) -> Verdict:
        gemini = self._program == "gemini"
        ok = ended.code == 0 and not (self._program == "claude" and _REPORTED_FAILURE.search(ended.output))
        unknown = (gemini and ended.code == _GEMINI_UNKNOWN_SESSION) or _LOST.search(ended.output[-2000:])
        lost = bool(self._resumed and not ok and unknown)
        said = _CONVERSATION.search(ended.output)
        preset = self._new_id if ok and self._program != "codex" else ""
        with suppress(Refused):
            if lost:
                status.remember_conversation(self._agent, "")
            elif known := said[1] if said else "" if self._resumed else preset:
                status.remember_conversation(self._agent, known)
        not_started = lost or (gemini and ended.code in _GEMINI_NOT_STARTED)
        return Verdict(ok, saw_the_mail=not not_started, last_words="" if ok else _explanation(ended.output))


def runner_for(agent: Agent, command: str | None) -> Runner:
    chosen = settings.load(agent.fam).agent(agent.name)
    if command := command or chosen.exec:
        return Exec(command)
    if not chosen.program:
        raise Refused(
            f"No program is known for {agent.name}.",
            remedy=f"Give --exec, or name one with `famtui init --agents {agent.name}:claude`.",
        )
    return Resume(agent, chosen.program, chosen.args)
