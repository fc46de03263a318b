"""One run of an agent: follow its stream, keep its events, and say how it ended.

A run is done only if the model answered and the program reports no error. A stream that is cut, or that can't be
read, is a failure like any other.
"""

import shutil
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec import ValidationError
from msgspec.structs import replace

from famstore.checkouts import own_tools
from famstore.disk import codec, files, jsonl
from famstore.drift import alerts
from famstore.errors import Damaged, Refused
from famstore.execution import job
from famstore.execution.supervisor import supervise
from famstore.fam import settings
from famstore.fam.handles import Agent
from famstore.loops import status
from famstore.loops.launch import Launch, Parser
from famstore.loops.outcomes import (
    BILLING,
    CONVERSATION,
    OTHER,
    OUTAGE,
    QUOTA,
    SETUP,
    STOPPED,
    UNAVAILABLE,
    Outcome,
    recognise,
)
from famstore.mail.message import Message
from famstore.permissions import autonomy, requests
from famstore.programs import LOOP_RUN, ONLY_READS
from famstore.runs import record
from famstore.runs.events import (
    Billed,
    Called,
    Denied,
    Event,
    Finished,
    Printed,
    Retrying,
    Returned,
    Said,
    Used,
)
from famstore.runs.recording import Charge, Recorder
from famstore.team.workplace import Workplace
from famstore.text import one_line, span, uncoloured

if TYPE_CHECKING:
    from famstore.loops.confined_run import ConfinedRun

_MOST_CALLS, _MOST_REFUSALS = 200, 20
_NOT_STARTED = (126, 127)
_HTTP_429 = 429 % 256


class Run:
    """It is on record from when it is made. `carry_out` ends that."""

    def __init__(
        self,
        agent: Agent,
        launch: Launch,
        batch: Sequence[Message],
        place: Workplace,
        cell: "ConfinedRun | None" = None,
        charge: Charge | None = None,
        rounds: int = 0,
    ) -> None:
        self._cell = cell
        self.on_event: Callable[[Event], None] = lambda event: None
        self.printed = bytearray()
        """The standard output of the operator's own command, where that is its answer."""
        self.answered = self.timed_out = False
        self.failed_at_work = False
        """The model answered, and then the program gave up or was ended: so the program itself works."""
        self.refused: list[requests.Request] = []
        self.why_stopped = "the loop was stopped"
        self.recorder = Recorder(
            agent,
            batch,
            launch.program,
            launch.resumes,
            place.top if place.own else None,
            cell.masks if cell else str,
            charge,
            launch.payer.kind,
            rounds,
        )
        self.billed = Billed()
        self._agent, self.launch, self._batch, self._place = agent, launch, batch, place
        self._calls: dict[str, Called] = {}
        self._retrying = self._printed = ""

    def carry_out(self, timeout: float, seat: int, carry_on: Callable[[int], bool]) -> Outcome:
        """The run inherits `seat`, the loop's lock."""
        outcome, output = Outcome(OTHER, "famtui could not follow the run"), ""
        with closing(self.recorder):
            try:
                ended = self._supervise(timeout, seat, carry_on)
                if parser := self.launch.parser:
                    for event in parser.afterwards():
                        self._take(event)
                    outcome = self._by_stream(parser, ended, timeout)
                else:
                    outcome = self._by_exit_status(ended, timeout)
                    if self._cell and outcome.cause and (lacking := self._cell.refusals(ended.out)):
                        outcome = replace(outcome, remedy=lacking)
                output = ended.out if outcome.cause or not parser else ""
                for call in self._calls.values():  # it was cut off in the middle of these
                    if not files.exists(
                        requests.path(self._agent.fam, requests.id_of(self._agent.name, call))
                    ):
                        self._judge(call)
            finally:
                state = {"": record.DONE, STOPPED: record.STOPPED}.get(outcome.cause, record.FAILED)
                end = Finished(outcome.cause, outcome.words)
                self.recorder.finish(state, end, output, self._used_so_far(), len(self.refused))
        return outcome

    def _used_so_far(self) -> list[Used]:
        return self.launch.parser.used_so_far() if self.launch.parser else []

    def _command(self) -> list[str]:
        """What an agent's program runs finds the worktree's own tools first."""
        command, top = self.launch.command, self._place.top
        has_tools = (
            self.launch.parser
            and self._place.own
            and any((top / each).is_dir() for each in own_tools.FOLDERS)
        )
        found = shutil.which(command[0]) if has_tools else None
        return (
            [*job.in_shell(f'{own_tools.first(top)}exec "$@"'), "sh", found, *command[1:]]
            if found
            else command
        )

    def _supervise(self, timeout: float, seat: int, carry_on: Callable[[int], bool]) -> job.Finished:
        fam, name, launch, parser = self._agent.fam, self._agent.name, self.launch, self.launch.parser

        def tend(pid: int) -> bool:
            if self.recorder.is_due():
                self.recorder.tend(self._used_so_far(), len(self.refused))
            return carry_on(pid) and not (parser and parser.hopeless())

        for old in status.runs(fam, name)[: -status.RUNS_KEPT + 1]:
            files.remove(old)
        own = {"COLLAB_ACTOR": name, "COLLAB_ROOT": str(fam.root)} | (
            {LOOP_RUN: self.recorder.record.id} if parser else {}
        )
        own |= {ONLY_READS: "1"} if launch.only_reads else {}
        whole = job.Job(self._command(), self._place.top, timeout, own | launch.env, launch.feed)
        with (
            self._cell.around(whole, launch.needs, own, self.recorder.record.id)
            if self._cell
            else nullcontext(whole) as whole
        ):
            return supervise(
                whole,
                status.log_path(fam, self.recorder.record),
                mark=status.mark(fam, name),
                inherit=[seat],
                on_line=partial(self._read, parser) if parser else self._keep if launch.only_reads else None,
                talk=launch.talker(self.recorder.record.id, own | self._cell.door)
                if launch.talker and self._cell
                else None,
                carry_on=tend,
                mask=self._cell.masks if self._cell else None,
            )

    def _keep(self, line: bytes) -> None:
        if len(self.printed) <= files.MAX_RECORD:
            self.printed += line + b"\n"

    def _read(self, parser: Parser, line: bytes) -> None:
        fields = jsonl.parsed(line) if line.lstrip().startswith(b"{") else None
        if not isinstance(fields, dict):
            if not self.recorder.log.is_full() and (text := line.decode(errors="replace").rstrip()):
                self._take(Printed(text))
            return
        # A newer version's event, or a name that no file can have.
        with suppress(Damaged, ValidationError, ValueError):
            for event in parser.parse(fields):
                self._take(event)

    def _take(self, event: Event) -> None:
        self.recorder.take(event)
        self.on_event(event)
        match event:
            case Said() if event.text.strip():
                self.answered, self._retrying = True, ""
            case Called():
                self.answered, self._retrying, self._calls[event.id] = True, "", event
                if len(self._calls) > _MOST_CALLS:
                    del self._calls[next(iter(self._calls))]
            case Returned() if call := self._calls.get(event.id):
                self._judge(call)
                with suppress(Refused):  # it has gone through, so nobody need be asked about it
                    if event.ok:  # one that failed may yet be named as refused, at the run's end
                        del self._calls[event.id]
                        request_id = requests.id_of(self._agent.name, call)
                        requests.close(self._agent.fam, request_id, requests.OPEN, requests.ANSWERED)
            case Denied() if (call := self._calls.pop(event.id, None)) and len(self.refused) < _MOST_REFUSALS:
                with suppress(Refused):
                    if not self.launch.only_reads:
                        self._keep_refusal(call, event.reason)
            case Billed() if event.resets_at:
                self.billed = event
            case Retrying():
                self._retrying = event.reason
            case Printed():
                self._printed = event.text[-1000:]

    def _judge(self, call: Called) -> None:
        with suppress(Refused):
            if call.kind == "command":
                alerts.watch_command(self._agent, call.subject)

    def _keep_refusal(self, call: Called, reason: str) -> None:
        agent, chosen, run = self._agent, settings.load(self._agent.fam), self.recorder.record.id
        if call.kind == "command":
            was_allowed = not autonomy.lacking(chosen, agent.name, call.subject)
        else:
            was_allowed = call.kind == "edit" and chosen.agent(agent.name).autonomy == autonomy.WORK
        self.refused.append(requests.refused(agent, call, reason, run, was_allowed, self.launch.caveat))

    def _mail(self) -> str:
        return "\n".join(codec.encode(one.stored).decode() for one in self._batch)

    def _cut_short(self, ended: job.Finished, timeout: float, last_words: str) -> Outcome:
        if ended.stopped:
            return Outcome(STOPPED, self.why_stopped)
        self.timed_out = True
        return Outcome(OTHER, _sentence(f"it was ended after {span(timeout)}", last_words))

    def _by_exit_status(self, ended: job.Finished, timeout: float) -> Outcome:
        last_words = _last_line(ended.out)
        if ended.stopped or ended.timed_out:
            return self._cut_short(ended, timeout, last_words)
        if ended.code == 0:
            return Outcome()
        words = _sentence(f"it exited with status {ended.code}", last_words)
        if ended.code in _NOT_STARTED:
            return Outcome(SETUP, words)
        if known := recognise(uncoloured(ended.out[-4000:]), self._mail()):
            cause, line = known
            stated = f"it exited with status {ended.code}: " * (cause not in (QUOTA, BILLING))
            return Outcome(cause, one_line(stated + line, 300), is_a_guess=cause not in (QUOTA, BILLING))
        return (
            Outcome(QUOTA, "It was refused with HTTP status 429.")
            if ended.code == _HTTP_429
            else Outcome(OTHER, words)
        )

    def _by_stream(self, parser: Parser, ended: job.Finished, timeout: float) -> Outcome:
        if not ended.started:
            return Outcome(SETUP, ended.out, "`famtui doctor` names the step that mends it.")
        if hopeless := parser.hopeless():
            return self._explained(hopeless, parser)
        errors, cut_short = uncoloured(ended.out), ended.stopped or ended.timed_out
        outcome = parser.outcome(0 if cut_short else ended.code, errors)
        if outcome and not outcome.cause and self.answered:
            return outcome
        self.failed_at_work = self.answered and (ended.timed_out or outcome is not None)
        if ended.timed_out and self._retrying:
            outcome = Outcome(OUTAGE, self._retrying)
        elif cut_short:
            return self._cut_short(ended, timeout, "")
        elif outcome is None:
            how = (
                f"it exited with status {ended.code}"
                if ended.code
                else "its output stops before the run's end"
            )
            outcome = Outcome(OTHER, _sentence(how, _last_error(errors) or self._printed))
            if self.answered:  # the model may have had a hand in those lines
                return outcome
        elif not outcome.cause:
            return Outcome(OTHER, "the model gave no answer")
        return self._explained(outcome, parser)

    def _explained(self, outcome: Outcome, parser: Parser) -> Outcome:
        """Programs have one status for several causes, so their wording may say more."""
        cause = outcome.cause
        if known := recognise(outcome.words[:4000], self._mail(), parser.wording):
            cause = known[0] if cause == OTHER or (cause in UNAVAILABLE and known[0] == BILLING) else cause
        if cause == CONVERSATION and not self.launch.resumes:  # it was new, so the mail is what doesn't fit
            cause = OTHER
        resets_at = outcome.resets_at or self.billed.resets_at * (cause == QUOTA and self.billed.is_used_up)
        return replace(outcome, cause=cause, words=one_line(outcome.words, 400), resets_at=resets_at)


def _sentence(how: str, last_words: str) -> str:
    return f"{how}: {one_line(last_words, 300)}" if last_words.strip() else how


def _last_line(text: str) -> str:
    return text.strip()[-1000:].rpartition("\n")[2]


def _last_error(errors: str) -> str:
    """Programs print warnings before their error, and advice after it."""
    named = [line for line in errors.splitlines() if line.lower().startswith("error")]
    return named[-1] if named else _last_line(errors)
