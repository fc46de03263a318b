"""An agent that speaks the Agent Client Protocol by hand. Its arguments say how it behaves."""

import json
import subprocess
import sys
import time

WAYS = set(sys.argv[1:])


def send(pipe=sys.stdout, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=pipe, flush=True)


def update(kind, **fields):
    send(method="session/update", params={"sessionId": "one", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def connect(server):
    """With only the variables that it was told of."""
    env = {each["name"]: each["value"] for each in server["env"]}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    child = subprocess.Popen([server["command"], *server["args"]], env=env, **pipes)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    send(child.stdin, id=1, method="initialize", params=hello)
    child.stdout.readline()
    send(child.stdin, method="notifications/initialized")
    send(child.stdin, id=2, method="tools/list")
    child.stdout.readline()
    return child


def run(command):
    call = {"toolCallId": "c", "kind": "execute", "title": "shell", "rawInput": {"command": command}}
    options = [
        {"optionId": kind, "kind": kind, "name": kind}
        for kind in ("allow_always", "allow_once", "reject_once")
    ]
    send(
        id="ask",
        method="session/request_permission",
        params={"sessionId": "one", "toolCall": call, "options": options},
    )
    answer = json.loads(sys.stdin.readline())["result"]["outcome"]["optionId"]
    update("tool_call_update", toolCallId="c", status="completed" if answer == "allow_once" else "failed")
    say(f"It was {answer}.")


def prompt(text):
    if "limited" in WAYS:
        return {
            "error": {
                "code": -32603,
                "message": "Internal error",
                "data": {"details": "429 Too Many Requests"},
            }
        }
    if "logged-out" in WAYS:
        return {"error": {"code": -32000, "message": "Sign in"}}
    print("A line that is no message", flush=True)
    update("from_the_future", content=7)
    send(id="odd", method="craft/unknown", params={})
    assert "error" in json.loads(sys.stdin.readline())
    run("rm -rf build") if "asks" in WAYS else say(f"Heard {'Hello' in text}.")
    if "dies" in WAYS:
        sys.exit(3)
    return {"result": {"stopReason": "refusal" if "refuses" in WAYS else "end_turn"}}


def main():
    for request in map(json.loads, iter(sys.stdin.readline, "")):
        method, params, answer = request["method"], request["params"], {"result": {"sessionId": "one"}}
        if method == "initialize":
            answer = {"result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": "loads" in WAYS}}}
        elif method == "session/prompt":
            answer = prompt(params["prompt"][0]["text"])
        else:
            servers = [] if "no-tools" in WAYS else [connect(each) for each in params["mcpServers"]]  # noqa: F841
            if method == "session/load":
                say("Played back.")
                print("It was loaded.", file=sys.stderr)
        send(id=request["id"], **answer)
    time.sleep(600 * ("lingers" in WAYS))


main()
