"""Situations that tests start from."""

import json
import multiprocessing
import resource
from contextlib import contextmanager

from famstore import Refused, mail, sessions, tasks
from famstore.mail.delivery import Receiver
from famstore.oversight.findings.review import findings
from famstore.oversight.snapshot.observer import Observer
from famstore.oversight.snapshot.surveying import survey
from support.fams import MORNING, contents, git

FOREIGN_ID = "3f9c01ab" * 4
MINUTES = "doc/collab/sessions/auth/session.md"


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def foreign_message(fam, state="new", id=FOREIGN_ID, **fields):
    """A message for bo, written the way botfam writes one."""
    record = {
        "id": id,
        "from": "ada",
        "to": "bo",
        "type": "message",
        "payload": {"text": "Café"},
        "ts": MORNING,
    }
    name = f"{int(MORNING) * 10**9:020d}-{id}.json"
    return put(fam.root / "bo" / state / name, json.dumps(record | fields, indent=2, ensure_ascii=False))


def stuck_message(sender, receiver, text="Review the parser"):
    """Reserved by a server that has since gone."""
    mail.send(sender, receiver.name, {"text": text})
    server = Receiver(receiver)
    server._rolled_back = True  # so that one server can leave several behind
    message = server.receive()
    server.seat.leave()
    return message


def claimed_task(agent, ttl=60, text="Migrate auth tables"):
    return tasks.claim(agent, tasks.post(agent, {"text": text}).id, ttl=ttl)


def finished_session(ada, bo, slug="auth"):
    sessions.start(ada, slug, "ada,bo", "Tokens or cookies?")
    sessions.append(bo, slug, "Use tokens", kind="decision")
    sessions.append(ada, slug, "CLOSEOUT: tokens it is")
    return ada.fam.root / "sessions" / slug


def read_all(*agents):
    """Or their notices would wait for agents who are not listening."""
    for agent in agents:
        while message := mail.receive(agent):
            mail.ack(agent, message.id)


def places(fam, record):
    """The folders that hold a copy of this message or task."""
    copies = (path for path in fam.root.rglob(record.file_name) if path.parent.parent.name != "rested")
    return sorted(fam.relative(path.parent) for path in copies)


def trouble(fam, *, git=False):
    """With `git`, also what takes a look at the worktrees and at other roots."""
    observer = Observer(fam)
    return findings(observer.snapshot(survey(fam)) if git else observer.snapshot(), fam.clock())


def stored(fam, folder):
    """The records in a folder such as `bo/new`, oldest first."""
    return [json.loads(path.read_text()) for path in sorted((fam.root / folder).glob("*.json"))]


def worktree(repo, actor):
    git(repo, "worktree", "add", "-q", "-b", f"agent/{actor}", path := repo.with_name(f"wt-{actor}"))
    return path


def file_contents(root):
    return {name: data for name, data in contents(root).items() if data is not None}


def repo_state(repo):
    tree = {name: data for name, data in contents(repo).items() if not name.startswith(".git")}
    return git(repo, "rev-parse", "HEAD"), git(repo, "ls-files", "--stage"), tree


@contextmanager
def full_disk(room=0):
    """No file can grow past `room` bytes. Unlike permissions, this binds root too."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def race(*runners):
    """Start each in its own process at one moment. Gives what each returned, or its `Refused`."""
    context = multiprocessing.get_context("fork")
    start = context.Barrier(len(runners))
    pipes = [context.Pipe(duplex=False) for _ in runners]

    def run(runner, pipe):
        start.wait()
        try:
            pipe.send(runner())
        except Refused as refusal:
            pipe.send(Refused(refusal.cause))

    children = [
        context.Process(target=run, args=(r, pipe[1])) for r, pipe in zip(runners, pipes, strict=True)
    ]
    for child in children:
        child.start()
    for _, sending in pipes:
        sending.close()
    results = [receiving.recv() for receiving, _ in pipes]
    for child in children:
        child.join()
    return results
