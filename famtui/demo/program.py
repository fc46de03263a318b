"""A stand-in for the three agent programs, so that the demo needs none of them, and never starts a real one.

`python -m famtui.demo.program NAME ARGUMENTS...` plays one short run, in that program's own stream.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import famstore
from famstore import git, tasks
from famstore.disk.codec import Json
from famstore.execution import Finished, Job, executor
from famstore.fam.handles import Agent
from famstore.mail import message
from famstore.proposals import reviewing
from famstore.text import short
from famstore.train import evaluation

MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-5-codex", "gemini": "gemini-2.5-pro"}
PAUSE = 0.3
ASKS_FOR = "npm install @acme/rate-limiter"
_FAMTUI = (sys.executable, "-P", "-m", "famtui")
_IN, _OUT = 18_400, 520


class Stream:
    def __init__(self, name: str) -> None:
        self.name, self._ids, self._turns = name, count(1), 0

    def _lines(self, **by_program: list[Json]) -> None:
        for line in by_program[self.name]:
            print(json.dumps(line), flush=True)

    def _turn(self, block: Json) -> Json:
        time.sleep(PAUSE)
        self._turns += 1
        usage = {"input_tokens": _IN, "output_tokens": _OUT}
        body = {"id": f"m{self._turns}", "model": MODELS["claude"], "usage": usage, "content": [block]}
        return {"type": "assistant", "message": body}

    def start(self) -> None:
        about = {"session_id": f"demo-{time.time_ns()}", "model": MODELS[self.name]}
        self._lines(
            claude=[{"type": "system", "subtype": "init", **about}],
            codex=[{"type": "thread.started", "thread_id": about["session_id"]}],
            gemini=[{"type": "init", **about}],
        )

    def say(self, text: str) -> None:
        self._lines(
            claude=[self._turn({"type": "text", "text": text})],
            codex=[{"type": "item.completed", "item": {"type": "agent_message", "text": text}}],
            gemini=[{"type": "message", "role": "assistant", "content": text}],
        )

    def call(self, command: str) -> Json:
        item: Json = {"id": f"c{next(self._ids)}", "type": "command_execution", "command": command}
        given = {"command": command}
        self._lines(
            claude=[self._turn({"type": "tool_use", "id": item["id"], "name": "Bash", "input": given})],
            codex=[{"type": "item.started", "item": item}],
            gemini=[
                {
                    "type": "tool_use",
                    "tool_id": item["id"],
                    "tool_name": "run_shell_command",
                    "parameters": given,
                }
            ],
        )
        return item

    def result(self, item: Json, output: str) -> None:
        time.sleep(PAUSE)
        block = {"type": "tool_result", "tool_use_id": item["id"], "content": output}
        self._lines(
            claude=[{"type": "user", "message": {"content": [block]}}],
            codex=[
                {
                    "type": "item.completed",
                    "item": item | {"status": "completed", "aggregated_output": output},
                }
            ],
            gemini=[{"type": "tool_result", "tool_id": item["id"], "status": "success", "output": output}],
        )

    def end(self) -> None:
        usage = {"input_tokens": _IN * self._turns, "output_tokens": _OUT * self._turns}
        self._lines(
            claude=[{"type": "result", "is_error": False, "usage": usage}],
            codex=[{"type": "turn.completed", "usage": usage}],
            gemini=[
                {
                    "type": "result",
                    "status": "success",
                    "stats": {"models": {MODELS["gemini"]: usage}, **usage},
                }
            ],
        )


def _run(command: list[str], feed: str = "") -> Finished:
    """As a real program does, it passes on its whole environment, and so its identity."""
    return executor.run(Job(command, Path.cwd(), 3600, os.environ, feed.encode()))


def _ask(stream: Stream) -> None:
    item = stream.call(ASKS_FOR)
    arguments = {"command": ASKS_FOR, "description": "The token bucket is in that package."}
    event = {"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": arguments}
    hook = _run([*_FAMTUI, "hook"], json.dumps(event))
    decision = json.loads(hook.out)["hookSpecificOutput"]["decision"]
    if decision["behavior"] == "allow":
        stream.result(item, "added 1 package in 2s")
        stream.say("It is installed. `/orders` now allows **600 requests a minute** for each key.")
    else:
        print(
            json.dumps(
                {"type": "system", "subtype": "permission_denied", "tool_use_id": item["id"], **decision}
            )
        )
        stream.say("I'll go on without that package.")


def _step(stream: Stream, command: str, do: Callable[[], object]) -> None:
    """Through the library, which is quicker than the command that it shows."""
    item = stream.call(command)
    do()
    stream.result(item, "")


def _finish(stream: Stream, me: Agent) -> None:
    for task in (one for one in tasks.leases(me.fam) if one.owner == me.name):
        name, folder = (
            "_".join(re.findall(r"[a-z]+", task.summary.lower())[-2:]) or "work",
            next(Path().glob("s[hr]*")),
        )
        (code := folder / f"{name}.py").write_text(
            f'def {name}(order):\n    """{task.summary}."""\n    return order\n'
        )
        (test := Path(f"tests/test_{name}.sh")).write_text(f"grep -q 'def {name}' {code}\n")
        git.run(Path.cwd(), "add", str(code), str(test))
        git.run(Path.cwd(), "commit", "-qm", task.summary, str(code), str(test))
        _step(stream, "famtui proposal submit HEAD", partial(reviewing.submit, me, "HEAD", task.summary))
        tasks.complete(me, task.id)


def _do_as_asked(stream: Stream, me: Agent) -> None:
    for ask in (one.payload for one in message.readable(me.fam, me.name, message.PROCESSING)):
        if "proposal approve" in (text := str(ask.get("text"))) and ask.get("asks"):
            if "proposal evaluate" in text:
                evaluation.evaluate(me, ask["proposal_id"])
            approve = partial(reviewing.approve, me, ask["proposal_id"], ask["commit"])
            _step(stream, f"famtui proposal approve {short(ask['proposal_id'])}", approve)
        elif "task claim" in text and ask.get("asks"):
            _step(
                stream, f"famtui task claim {short(ask['task_id'])}", partial(tasks.claim, me, ask["task_id"])
            )
            _finish(stream, me)


def main(name: str, arguments: list[str]) -> None:
    if "--version" in arguments:
        print("99.0.0")
    elif sys.stdin.isatty():
        input(
            f"In a real fam, this is {name} in {Path.cwd().name}, in the agent's own conversation. Press Enter. "
        )
    else:
        prompt, stream = sys.stdin.read(), Stream(name)
        me = famstore.as_agent(famstore.open_fam())
        stream.start()
        stream.say("I'll look at where the branch stands first.")
        for command in ("git log --oneline -3", "sh tests/run.sh"):
            output = _run(command.split()).out
            stream.result(stream.call(command), output)
        if name == "claude" and ("token bucket" in prompt or "has allowed" in prompt):
            _ask(stream)
            _finish(stream, me)
        else:
            _do_as_asked(stream, me)
            stream.say("The tests pass, and nothing more is needed.")
        stream.end()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
