"""Real processes under SIGKILL, counted exactly."""

import subprocess
import sys
from collections import Counter

from famstore import tasks
from famstore.fam.handles import Fam, stand_in_operator
from support import stampede
from support.census import copies, entries, task_files
from support.scale import scaled

AGENTS, MESSAGES, KILLS = scaled((8, 400, 60), (50, 10_000, 1000))


def test_nothing_is_lost_doubled_or_misattributed_while_processes_are_killed(tmp_path):
    (root := tmp_path / "fam").mkdir()
    command = [sys.executable, "-P", stampede.__file__, *map(str, (root, AGENTS, MESSAGES, KILLS, 1))]
    run = subprocess.run(command, capture_output=True, text=True, timeout=scaled(120, 3600))
    assert (run.returncode, run.stderr, run.stdout) == (0, "", f"{KILLS}\n")
    tasks.sweep(stand_in_operator(Fam(root)))  # any writer finishes a send that was cut short
    lines = [
        line.split()[:-1] for line in (tmp_path / "confirmed").read_text().splitlines() if line.endswith(" .")
    ]
    said = {verb: [line[1:] for line in lines if line[0] == verb] for verb in {line[0] for line in lines}}
    assert len(said["sent"]) >= MESSAGES

    mail = copies(root)
    assert [key for key, found in mail.items() if len(found) != 1] == []
    assert [(id, name) for id, to in said["sent"] for name in to.split(",") if (id, name) not in mail] == []
    records = [record for [(_, record)] in mail.values()]
    assert [r["id"] for r in records if any((r["id"], name) not in mail for name in r["recipients"])] == []
    assert [r["id"] for r in records if r["from"] != r["payload"]["by"]] == []
    assert len({r["payload"]["token"] for r in records}) == len({r["id"] for r in records})
    assert {mail[id, name][0][0] for id, name in said["acked"]} == {"cur"}
    assert max(Counter(map(tuple, said["acked"])).values()) == 1

    queue = task_files(root)
    assert [id for id, found in queue.items() if len(found) != 1] == []
    assert {id for [id] in said["posted"]} <= set(queue)
    assert max(Counter(id for id, _ in said["completed"]).values()) == 1
    for id, token in said["completed"]:
        [(folder, task)] = queue[id]
        assert (folder, task["result"]) == ("done", {"by": task["owner"], "token": token})

    log = entries(root, "log")
    assert max(Counter(entry["id"] for entry in log).values()) == 1
    assert {id for [id] in said["wrote"]} <= {entry["id"] for entry in log}
    assert [entry for entry in log if entry["body"].split()[0] != entry["actor"]] == []
    print(
        f"\n{AGENTS} agents, {KILLS} kills:",
        ", ".join(f"{len(said[verb]):,} {verb}" for verb in sorted(said)),
    )
