"""Scripted agents who work through the real store while the console is open.

cy and dee are up. The others went down in the night, and each comes back a moment after the operator has released
the last thing that it held, so a release is seen to be picked up. fay has a real loop, on a stand-in program.
"""

import threading
from contextlib import suppress
from itertools import cycle

from famstore import mail, sessions, tasks
from famstore.disk.locks import LockTable
from famstore.errors import Refused
from famstore.fam import presence
from famstore.fam.handles import Fam, stand_in_agent
from famstore.fam.names import OPERATOR
from famstore.loops import by_hand
from famstore.mail.message import ANY, PROCESSING, Message, readable
from famtui.demo.project import AGENTS

BEAT = 1.0
LOOPED = "fay"
_BEATS_A_MESSAGE, _BEATS_A_TASK = 3, 40
_ANSWERS = {
    "review-request": "Reviewed. The escapes are right; I added a test for a trailing quote.",
    "question": "Yes, go ahead.",
}
_CHAT = (
    ("cy", "dee", "Can I fold the importer fix into the changelog's first section?"),
    ("dee", "cy", "May I link the upgrade notes from the README?"),
    ("cy", "dee", "Shall I tag a release candidate once the wheels are up?"),
)
_ENTRIES = (
    ("dee", "The upgrade notes now cover the token change, with a `curl` example."),
    ("cy", "The aarch64 wheel passed its smoke test."),
    ("dee", "Checked every link in the docs. Two were dead, and are fixed."),
    ("cy", "The changelog is drafted: **3 features**, 5 fixes."),
)
_CHORES = (
    "Tidy the import order",
    "Refresh the API examples",
    "Trim the Docker image",
    "Time the test suite",
)


class Worker:
    def __init__(self, fam: Fam, name: str) -> None:
        self.agent = stand_in_agent(fam, name)
        self.seat = presence.Seat(self.agent, "server")
        self._beats_on_message = self._beats_on_task = 0
        self._about: str | None = None

    def _held(self) -> Message | None:
        return next(readable(self.agent.fam, self.agent.name, PROCESSING), None)

    def come_up(self) -> None:
        """As if the operator had it open by hand, with its hooks saying what it does."""
        self.seat.take()
        doing = self._held() or self._lease()
        if (about := doing.summary if doing else "") != self._about:
            by_hand.note(self.agent, by_hand.WORKING if about else by_hand.IDLE, about)
            self._about = about

    def _lease(self) -> tasks.Task | None:
        return next((task for task in tasks.leases(self.agent.fam) if task.owner == self.agent.name), None)

    def beat(self) -> None:
        has_a_loop = presence.is_seated(self.agent.fam, self.agent.name, "loop", LockTable())
        if self.seat.fd is None and (has_a_loop or self._held() or self._lease()):
            return
        self.come_up()
        self._mail()
        self._task()

    def _mail(self) -> None:
        if (message := self._held()) is None:
            self._beats_on_message = 0
            mail.delivery.reserve(self.agent, ANY.accepts, "server")
            return
        self._beats_on_message += 1
        if self._beats_on_message >= _BEATS_A_MESSAGE or mail.sending.is_notice(message):
            mail.ack(self.agent, message.id)
            if (answer := _ANSWERS.get(message.type)) and message.sender in AGENTS:
                mail.send(self.agent, message.sender, {"text": answer}, in_reply_to=message.id)
            elif message.sender == OPERATOR:
                self._heed(message)

    def _heed(self, message: Message) -> None:
        """A prod about a session, or a new discussion, gets an entry there."""
        for slug in {*sessions.session.slugs(self.agent.fam)} & {*message.summary.replace(":", " ").split()}:
            sessions.append(self.agent, slug, "I've read it all, and have no objection.")

    def _task(self) -> None:
        fam = self.agent.fam
        if (task := self._lease()) is None:
            self._beats_on_task = 0
            # A claim would sweep expired leases, and the demo leaves that to the operator.
            if not any(lease.has_expired(fam.clock()) for lease in tasks.leases(fam)):
                tasks.claim(self.agent)
            return
        self._beats_on_task += 1
        if self._beats_on_task >= _BEATS_A_TASK:
            tasks.complete(self.agent, task.id, {"text": "Done, and the tests pass."})
            tasks.post(self.agent, {"title": _CHORES[int(task.id[:4], 16) % len(_CHORES)]})
        elif self._beats_on_task % 15 == 0:
            tasks.heartbeat(self.agent, task.id)


class Crew:
    def __init__(self, fam: Fam) -> None:
        self.workers = {name: Worker(fam, name) for name in AGENTS if name != LOOPED}
        self._beats = 0
        self._chat, self._entries = cycle(_CHAT), cycle(_ENTRIES)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="crew", daemon=True)

    def __enter__(self) -> "Crew":
        for name in ("cy", "dee"):
            self.workers[name].come_up()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join()
        for worker in self.workers.values():
            worker.seat.leave()

    def start(self) -> None:
        self._thread.start()

    def _run(self) -> None:
        while not self._stop.wait(BEAT):
            self.beat()

    def beat(self) -> None:
        """One step for everyone. The operator may take work away at any moment, so refusals are normal."""
        self._beats += 1
        for worker in self.workers.values():
            with suppress(Refused):
                worker.beat()
        with suppress(Refused):
            if self._beats % 12 == 5:
                sender, to, text = next(self._chat)
                mail.send(self.workers[sender].agent, to, {"text": text}, type="question")
            if self._beats % 20 == 10:
                author, body = next(self._entries)
                sessions.append(self.workers[author].agent, "release-2-4", body)
