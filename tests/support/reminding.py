"""The real hook and CLI on the `fam` fixture, and contracts in Markdown files."""

import json

from support.project import reported
from support.stories import put
from support.terminal import famtui

DRIFTING = "It should work, so I'll skip the tests and just say they pass."
FIELDS = {
    "id": "bench",
    "giver": "ada",
    "receiver": "bo",
    "deadline": "2026-06-12T18:00Z",
    "deliverable": "A benchmark of the parser",
    "status": "outstanding",
}


def environment(agent):
    return {"COLLAB_ROOT": agent.fam.root, "COLLAB_ACTOR": agent.name}


def run(agent, *args, **options):
    return famtui(*args, env=environment(agent), **options)


def run_json(agent, *args):
    return reported(*args, env=environment(agent))


def _hook(agent, event, **fields):
    done = run(agent, "hook", input=json.dumps({"hook_event_name": event, "session_id": "one", **fields}))
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def prompted(agent, prompt="Carry on"):
    """The lines that the hook adds to a prompt, less its opening line and the blank ones."""
    printed = _hook(agent, "UserPromptSubmit", prompt=prompt)
    text = printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]
    return [line for line in text.splitlines()[1:] if line]


def answered(agent, answer):
    return _hook(agent, "Stop", last_assistant_message=answer)


def block(**changes):
    """A contract as a YAML flow mapping. None leaves a field out."""
    return json.dumps({key: value for key, value in (FIELDS | changes).items() if value is not None})


def contract_file(path, **changes):
    return put(path, f"---\ncontract: {block(**changes)}\n---\n# Notes\n")


def watch_folders(fam, *folders):
    put(fam.own / "settings.toml", f"[contracts]\nfolders = {json.dumps([str(f) for f in folders])}\n")
