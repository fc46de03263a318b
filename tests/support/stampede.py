"""Agents and an operator, as real processes on one store, killed at random and started again.

Run as `python stampede.py ROOT AGENTS MESSAGES KILLS SEED`. Each worker appends what the store told it had
succeeded to ROOT/../confirmed, for the test to compare with the files.
"""

import os
import random
import signal
import sys
import time
import traceback
import uuid
from contextlib import suppress
from pathlib import Path

from famstore import mail, sessions, tasks
from famstore.errors import Refused
from famstore.fam.handles import Fam, stand_in_agent, stand_in_operator
from famstore.mail.delivery import Receiver
from famstore.oversight.actions import releasing, undo
from famstore.oversight.actions.outcomes import Preview
from famstore.oversight.snapshot.observer import Observer


def confirm(fam, *words):
    with open(fam.root.parent / "confirmed", "ab", buffering=0) as log:
        log.write(f"\n{' '.join(words)} .".encode())  # the dot shows that the line is whole


def work(fam, name, names, dice):
    agent = stand_in_agent(fam, name)
    receiver = Receiver(agent)

    def send(token):
        to = dice.sample(names, dice.choice((1, 1, 1, 3)))
        confirm(fam, "sent", mail.send(agent, to, {"by": name, "token": token}).id, ",".join(to))

    def receive(token):
        for _ in range(4):
            if (message := receiver.receive()) and dice.random() < 0.1:
                mail.nack(agent, message.id)
            elif message:
                confirm(fam, "acked", mail.ack(agent, message.id, {"by": name}).id, name)

    def post(token):
        confirm(fam, "posted", tasks.post(agent, {"token": token}).id)

    def claim(token):
        if task := tasks.claim(agent, ttl=dice.choice((0.001, 0.05, 1))):
            tasks.heartbeat(agent, task.id, 0.01)
            confirm(fam, "completed", tasks.complete(agent, task.id, {"by": name, "token": token}).id, token)

    def append(token):
        confirm(fam, "wrote", sessions.append(agent, "log", f"{name} {token}").id)

    while True:
        with suppress(Refused):
            dice.choice((send, send, send, receive, receive, post, claim, claim, append))(uuid.uuid4().hex)


def oversee(fam, dice):
    operator, observer = stand_in_operator(fam), Observer(fam)
    while True:
        snapshot = observer.snapshot()
        with suppress(Refused):
            if held := [*snapshot.reservations, *snapshot.leases]:
                outcome = releasing.release(operator, [dice.choice(held)])
                if isinstance(outcome, Preview):
                    outcome.proceed()
                confirm(fam, "released")
                if dice.random() < 0.3:
                    undo.undo(operator)


def start(root, name, names, seed):
    if pid := os.fork():
        return pid
    try:
        fam, dice = Fam(root), random.Random(seed)
        oversee(fam, dice) if name == "operator" else work(fam, name, names, dice)
    finally:
        traceback.print_exc()
        os._exit(1)


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL, "a worker failed by itself"


def main(root, agents, messages, kills, seed):
    dice, names = random.Random(seed), [f"agent{number}" for number in range(agents)]
    sessions.start(stand_in_operator(Fam(root)), "log", [])
    (confirmed := root.parent / "confirmed").touch()
    running = {name: start(root, name, names, dice.random()) for name in (*names, "operator")}
    killed = sent = 0
    try:
        while killed < kills or sent < messages:
            time.sleep(dice.random() * 0.02)
            sent = confirmed.read_bytes().count(b"\nsent ")
            if killed < kills * min((sent + 1) / messages, 1):  # the kills are spread over the whole run
                name = dice.choice(list(running))
                kill(running.pop(name))
                running[name], killed = start(root, name, names, dice.random()), killed + 1
    finally:
        for pid in running.values():
            os.kill(pid, signal.SIGKILL)
    for pid in running.values():
        kill(pid)
    print(killed)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
