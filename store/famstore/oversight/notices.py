"""Sends a notice of each question, request and urgent finding, once, however many loops there are.

It has a thread of its own, so a notifier that fails or hangs holds up no loop.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from famstore.disk import files
from famstore.disk.watch import RECONCILE
from famstore.drift import dangers
from famstore.errors import Refused
from famstore.fam import journal, registry, settings
from famstore.fam.handles import Fam
from famstore.oversight import dismissals, notifiers
from famstore.oversight.findings.finding import QUESTION, URGENT
from famstore.oversight.findings.review import findings
from famstore.oversight.reports.brief import Briefer
from famstore.oversight.snapshot import strays
from famstore.oversight.snapshot.observer import Observer
from famstore.oversight.snapshot.state import Survey
from famstore.oversight.snapshot.surveying import survey
from famstore.text import count, listed, one_line

_RETRY_AFTER = 60.0
_KEPT_FOR = 30 * 86400


class Notifier(threading.Thread):
    def __init__(self, fam: Fam) -> None:
        super().__init__(name="notices", daemon=True)
        self._fam = fam
        self._sent = fam.own / "notified" / "sent"
        self._observer = Observer(fam)
        self._resting: dict[str, float] = {}
        self._is_over = threading.Event()

    def run(self) -> None:
        with suppress(Refused):
            for path in (self._sent / name for name in files.names(self._sent)):
                if (found := files.status(path)) and found.st_mtime < time.time() - _KEPT_FOR:
                    files.remove(path)
        cost = 0.0
        while not self._is_over.wait(min(max(RECONCILE, 100 * cost), 15)):
            started = time.thread_time()
            self.look()
            cost = time.thread_time() - started

    def _channels(self) -> dict[str, Callable[[notifiers.Notice], None]]:
        return notifiers.channels(self._fam, settings.load(self._fam).notify)

    def _due(self) -> Iterator[tuple[str, notifiers.Notice]]:
        others = strays.second_roots(self._fam, registry.checkouts(self._fam))
        snapshot = self._observer.snapshot(Survey(second_roots=others))
        for found in findings(snapshot, snapshot.taken_at):
            if found.severity in (QUESTION, URGENT):
                title = f"{snapshot.name}: {found.title}{f' ({found.actor})' if found.actor else ''}"
                said = [found.why] if found.why.startswith(found.summary) else [found.summary, found.why]
                body = "\n".join(one_line(dangers.masked(text), 1000) for text in said)
                notice = notifiers.Notice(
                    kind=found.kind,
                    fam=snapshot.name,
                    title=title,
                    body=body,
                    actor=found.actor,
                    id=found.id,
                    ts=snapshot.taken_at,
                )
                yield dismissals.digest(found.key, found.since), notice

    def look(self) -> None:
        with journal.guarded(self._fam, "notify"):
            for key, notice in self._due() if self._channels() else ():
                self._send(key, notice)

    def _send(self, key: str, notice: notifiers.Notice) -> None:
        for name, send in self._channels().items():
            mark = self._sent / f"{key}.{name}"
            if time.monotonic() < self._resting.get(name, 0) or files.exists(mark):
                continue
            try:
                os.close(files.open_creating(mark, os.O_WRONLY | os.O_EXCL))
            except FileExistsError:
                continue
            try:
                send(notice)
            except Refused as refusal:
                files.remove(mark)
                self._resting[name] = time.monotonic() + _RETRY_AFTER
                notifiers.note_outcome(self._fam, name, refusal.cause)
            else:
                notifiers.note_outcome(self._fam, name, "")

    def _how_things_stand(self) -> str:
        """What `status` would say."""
        snapshot = self._observer.snapshot(survey(self._fam))
        rows, account = (
            len(findings(snapshot, snapshot.taken_at)),
            Briefer(self._observer.history).brief(snapshot).account,
        )
        undone = [
            f"“{one_line(dangers.masked(one.summary), 80)}” ({one_line(dangers.masked(one.why), 120)})"
            for one in account.undone[:5]
        ]
        undone += [f"{more:,} more"] if (more := account.undone_total - len(undone)) else []
        parts = [f"{account.plan.in_words()}."] if account.plan else []
        parts += [f"Ready to land: {count(len(account.ready), 'change')}{account.untested}."] * bool(
            account.ready
        )
        doubted = [
            f"“{one_line(dangers.masked(one.summary), 80)}” ({one.doubts})"
            for one in account.said
            if one.doubts
        ]
        parts += [f"To look at: {listed(doubted)}."] * bool(doubted)
        parts += [f"Not done: {listed(undone)}."] * bool(undone) + [f"Rows that need you: {rows}."] * bool(
            rows
        )
        return " ".join(parts + ["Nothing needs you."] * (not rows and not undone))

    def finish(self, words: str) -> None:
        """What is still due is sent, and then the night's end, if there are words for that."""
        fam = self._fam
        self._is_over.set()
        self.join()
        self.look()
        self._resting.clear()
        if words and self._channels():
            with suppress(Refused, OSError):
                body, now = f"{words} {self._how_things_stand()}", fam.clock()
                notice = notifiers.Notice(
                    kind="night_ended",
                    fam=fam.name,
                    title=f"{fam.name}: The night has ended",
                    body=body,
                    ts=now,
                )
                self._send(dismissals.digest(os.getpid(), now), notice)
