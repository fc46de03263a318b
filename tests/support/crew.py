"""A scripted agent for `--exec`. It does what each notice asks, through the library, as the agent that woke it.

`crew.py JOBS` takes a JSON file. A task whose text starts with a key of its `files` writes those, and any other
writes one of its own. `mends` has what it writes when that task's proposal comes back. `work` and `review` are
seconds. With `tests`, each file of its own comes with a test. `parts` has more files, for a task with those words.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import famstore
from famstore import tasks
from famstore.proposals import logs, reviewing
from famstore.train import evaluation


def git(*arguments, check=True):
    return subprocess.run(["git", *arguments], check=check, capture_output=True)


def commit(files, message):
    for name, text in files.items():
        Path(name).write_text(text)
    git("add", "-A")
    git("commit", "--allow-empty", "-m", message)


def work(agent, ask, jobs):
    held = tasks.find(agent.fam, ask["task_id"])
    task = held if held.owner == agent.name else tasks.claim(agent, held.id)
    name = task.summary.split()[0]
    if not logs.Reader(agent.fam).of_task(task.id):
        time.sleep(jobs.get("work", 0))
        own = {f"{name}.txt": " ".join(sorted(map(str, Path().glob("*.txt"))))}
        own |= {f"{name}.sh": "", f"test_{name}.sh": f"test -e {name}.sh"} if jobs.get("tests") else {}
        for words, files in jobs.get("parts", {}).items():
            own |= files if words in task.payload["text"] else {}
        commit(jobs.get("files", {}).get(name, own), name)
        reviewing.submit(agent, "HEAD", task.summary)
    if task.status != "done":
        tasks.complete(agent, task.id)


def handle(agent, message, jobs):
    ask = message["payload"]
    if not ask.get("asks"):
        return
    if message["type"] == "task:notice":
        work(agent, ask, jobs)
    elif (proposal := logs.find(agent.fam, ask["proposal_id"])).author != agent.name:
        time.sleep(jobs.get("review", 0))
        if "proposal evaluate" in ask["text"]:
            evaluation.evaluate(agent, proposal.id)
        reviewing.approve(agent, proposal.id, proposal.commit)
    elif not proposal.holds:
        commit(jobs["mends"][proposal.summary.split()[0]], "Mend it")
        reviewing.revise(agent, proposal.id, "HEAD")


if __name__ == "__main__":
    me, script = famstore.as_agent(famstore.open_fam()), json.loads(Path(sys.argv[1]).read_text())
    for line in sys.stdin:
        handle(me, json.loads(line), script)
