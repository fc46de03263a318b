"""Waking an agent's own program: resume a conversation, or start one.

The mail goes in on stdin. The command line holds only fixed words, the settings and a checked conversation id.
"""

import os
import shutil
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import registry, settings
from famstore.fam.handles import Agent
from famstore.loops import briefs, conversations, held_calls
from famstore.loops.launch import Brief, Exec, Launch, Needs, Runner
from famstore.mail.message import Message
from famstore.permissions import autonomy
from famstore.programs import NATIVE
from famstore.prompting.news import Told
from famstore.prompting.wake import prompt
from famstore.runs import metering, record
from famstore.runs.events import Used
from famstore.runs.payers import Payer
from famstore.tasks import task
from famstore.team import workplace
from famstore.team.workplace import Workplace
from famtui import programs
from famtui.programs.base import AT_SIGN, Program, Wake
from famtui.programs.site import own_command

_ALIASES = ("auto", "pro", "flash", "flash-lite")  # Gemini CLI's, which only a run resolves


def _path_with_famtui() -> dict[str, str]:
    """The agent is told to run `famtui`, which the operator may have started by its full path."""
    folders = [os.environ.get("PATH", os.defpath), os.path.dirname(own_command()[0])]
    return {} if shutil.which("famtui") else {"PATH": os.pathsep.join(folders)}


class ProgramRunner:
    """It reads the agent's settings afresh for each run, so a change to what it may do needs no restart."""

    most_bytes = 200_000  # about a quarter of the smallest window

    def __init__(self, agent: Agent, program: Program) -> None:
        self.program = program
        self._agent = agent
        self._known_main: Path | None = None
        self._top: Path | None = None
        self._told: Told | None = None
        self._primed_before: str | None = None
        self._topic = ""

    def _held_topic(self) -> str:
        held = task.readable(self._agent.fam, task.CLAIMED, self._agent.name)
        return (
            briefs.topic_of(last) if (last := max(held, key=lambda one: one.claimed_at, default=None)) else ""
        )

    def _to_resume(self) -> str:
        """Plain mail goes on with the task that the agent holds, or else with its last conversation."""
        own = partial(conversations.of, self._agent.fam, self._agent.name)
        return own(self._topic) if self._topic else own(self._held_topic()) or own()

    def _main(self, place: Workplace) -> Path | None:
        if not (self._known_main and files.exists(self._known_main)):
            with suppress(Refused):
                self._known_main = registry.operator_checkout(self._agent.fam).top
        return None if self._known_main == place.top else self._known_main

    def _wake(self, place: Workplace, resume: str, is_confined: bool) -> Wake:
        agent, chosen = self._agent, settings.load(self._agent.fam)
        grants, args = autonomy.of(chosen, agent.name, place), chosen.agent(agent.name).args
        return Wake(
            agent,
            place,
            replace(grants, is_confined=is_confined),
            resume,
            str(uuid.uuid4()),
            args,
            self._main(place),
        )

    def check(self, place: Workplace) -> None:
        name, chosen = self._agent.name, settings.load(self._agent.fam)
        if chosen.agent(name).program != self.program.name:
            cause = f"The settings no longer name {self.program.name} as {name}'s program."
            raise Refused(
                " ".join([cause, *chosen.problems]), remedy="Correct them, or start the loop again."
            )
        self.program, self._top = programs.of(chosen.agent(name)), place.top
        if refusal := self.program.why_not(place.top, chosen.sandbox.enabled, chosen.agent(name).args):
            raise refusal

    def payer(self) -> Payer:
        with suppress(Refused):
            self._top = self._top or workplace.find(self._agent.fam, self._agent.name).top
        return self.program.payer(self._top, settings.load(self._agent.fam).agent(self._agent.name).args)

    def launch(
        self, messages: Sequence[Message], brief: Brief, place: Workplace, afresh: bool, is_confined: bool
    ) -> Launch:
        self.check(place)
        agent, program = self._agent, self.program
        self._topic = brief.topic
        resume = "" if afresh else self._to_resume()
        wake = self._wake(place, resume, is_confined)._replace(once=tuple(held_calls.hand_out(agent)))
        self._told = Told(agent, resume or wake.new_id)
        self._primed_before = self._told.primed
        compaction = resume and (
            program.last_compaction(resume, wake.home) or program.last_compaction(resume, None)
        )
        knows_it = resume and not compaction
        told = f"{'' if knows_it else brief.background}\n{brief.steps}".rstrip()
        text = prompt(agent, messages, wake.grants, self._told, compaction, told)
        return self._launch(wake, text)

    def ask(self, question: Message, place: Workplace, resume: str, is_confined: bool) -> Launch:
        """In the sandbox it can write nothing, so any command will do."""
        grants = autonomy.Grants(autonomy.WORK if is_confined else autonomy.MAIL, is_confined=is_confined)
        if self.program.name not in NATIVE:
            self.check(place)
        wake = self._wake(place, resume, is_confined)._replace(grants=grants, only_reads=True)
        return self._launch(wake, question.payload["text"])

    def _launch(self, wake: Wake, text: str) -> Launch:
        program = self.program
        if (literal := program.literal(text)) != text:
            literal += f"\nAbove, {AT_SIGN} stands for the at sign.\n"
        payer, needs = self.payer(), program.needs(wake) if wake.grants.is_confined else Needs()
        unused = dict.fromkeys(payer.unused, "")
        return Launch(
            program.command(wake),
            literal.encode(errors="backslashreplace"),
            program.parser(wake),
            wake.resume,
            self._environment(wake) | unused,
            program.caveat,
            program.name,
            replace(needs, env=needs.env | unused),
            wake.only_reads,
            payer,
            program.talker(wake, literal),
        )

    def _environment(self, wake: Wake) -> dict[str, str]:
        """Whatever the operator lets their own program do unasked, an agent with only mail reaches no remote."""
        own = {} if wake.grants.is_confined else _path_with_famtui()
        is_barred = wake.grants.level == autonomy.MAIL and not any(
            each.startswith("git") for each in wake.grants.allow
        )
        return (
            own
            | self.program.environment(wake)
            | ({"GIT_ALLOW_PROTOCOL": "none"} if is_barred and not wake.grants.is_confined else {})
        )

    def interactive(self, place: Workplace, is_confined: bool) -> Launch:
        """What opens its conversation for a person."""
        wake = self._wake(place, conversations.of(self._agent.fam, self._agent.name), is_confined)
        env = ({} if is_confined else _path_with_famtui()) | self.program.environment(wake)
        return Launch(
            self.program.interactive(wake),
            b"",
            env=env,
            needs=self.program.needs(wake) if is_confined else Needs(),
        )

    def has_a_price(self) -> bool:
        """As far as can be told before it runs."""
        fam, name = self._agent.fam, self._agent.name
        if self.program.gives_prices or not self.program.counts_tokens:
            return self.program.gives_prices
        model = self.program.model(settings.load(fam).agent(name).args)
        if model and metering.price(Used(1, model=model), fam.clock()) is not None:
            return True
        recent = record.Book(fam).every(fam.clock() - 7 * 86400)
        last = next(
            (
                run
                for run in recent
                if (run.actor, run.program) == (name, self.program.name) and run.tokens_in
            ),
            None,
        )
        return last.cost_usd is not None if last else not model or model in _ALIASES

    def answered(self, conversation: str) -> None:
        assert self._told
        self._told.conversation = conversation or self._told.conversation
        conversations.remember(self._agent, self._told.conversation, self._topic or self._held_topic())
        if Told(self._agent, self._told.conversation).primed in (
            None,
            self._primed_before,
        ):  # else a hook knows more
            self._told.save()


def runner_for(agent: Agent, command: str | None = None) -> Runner:
    chosen = settings.load(agent.fam).agent(agent.name)
    if command := command or chosen.exec:
        return Exec(command)
    if not chosen.program:
        raise Refused(
            f"No program is known for {agent.name}.",
            remedy=f"Name one with `famtui init --agents {agent.name}:claude`, or give it an `exec` setting.",
        )
    return ProgramRunner(agent, programs.of(chosen))
