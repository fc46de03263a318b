"""Has one agent read the repo and draft a plan. Nothing is posted: the operator edits the file, and loads it."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from importlib.resources import files as shipped
from itertools import count
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from famstore.checkouts import scratch
from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.execution import CarryOn
from famstore.fam import identity, journal, records, repo, settings
from famstore.fam.handles import Agent, Operator
from famstore.fam.names import OPERATOR
from famstore.loops import confined_run, conversations, outcomes, status
from famstore.loops.launch import Runner
from famstore.loops.loop import Loop
from famstore.loops.run import Run
from famstore.loops.shift import Shift
from famstore.mail.message import Message
from famstore.plans import reading
from famstore.plans.plan import Plan
from famstore.runs.events import Event, Said
from famstore.runs.record import Record
from famstore.runs.totals import Total
from famstore.sandbox import private
from famstore.team import workplace
from famstore.text import UNSAFE, headline, one_line, quote

ASK = "plan:draft"
_MENDS = 2
_MOST_IN_A_PROMPT, _LARGEST = 100_000, 32 * 2**20
_GOALS = "goal"  # a folder in the agent's private home


class Goal(NamedTuple):
    text: str
    """Empty for a file that is too large for a prompt, or is not text."""
    path: Path | None = None
    data: bytes = b""


class Drafted(NamedTuple):
    actor: str
    text: str
    plan: Plan | None
    problem: str
    """Why it does not load, if it doesn't."""
    spent: Total


def goal_of(given: str) -> Goal:
    """A file's name, or else the goal itself."""
    if not os.path.lexists(path := Path(given)) or not given.strip():
        if not given.strip():
            raise Refused("The goal is empty.", remedy="Say what is to be achieved, or name a file.")
        if re.fullmatch(r"\S*(/\S+|\.\w{1,8})", given.strip()):
            raise Refused(
                f"There is no file {one_line(given)}.", remedy="Name one, or give the goal as a sentence."
            )
        return Goal(given.strip())
    if not path.is_file():
        raise Refused(f"{one_line(given)} is not a file.", remedy="Name one, or give the goal as a sentence.")
    with files.explained("read", path), path.open("rb") as file:
        if len(data := file.read(_LARGEST + 1)) > _LARGEST or not data.strip():
            raise Refused(f"{one_line(given)} is {'over 32 MiB' if data.strip() else 'empty'}.")
    with suppress(Damaged):
        if len(text := codec.decode_text(data)) <= _MOST_IN_A_PROMPT and "\0" not in text:
            return Goal(text, repo.real(path))
    return Goal("", repo.real(path), data)


def _plan_in(answer: str) -> str:
    """Less a fence round it, and less any words before its title."""
    text = UNSAFE.sub("", answer.replace("\r\n", "\n")).strip()
    fenced = re.search(r"(?ms)^(`{3,})(?:markdown|md|)[ \t]*\n(# .*)^\1[ \t]*$", text)
    if fenced and not re.search(r"(?m)^# ", text[: fenced.start()]):
        text = fenced[2]
    title = re.search(r"(?m)^(# |```|## )", text)
    return text[title.start() if title and title[1] == "# " else 0 :].strip() + "\n"


def _loaded(text: str, agents: Sequence[str]) -> tuple[Plan | None, str]:
    try:
        plan = reading.parse(text, agents)
    except Refused as refusal:
        return None, f"{refusal.cause} {refusal.remedy.partition('`famtui plan draft')[0]}".strip()
    if all(item.title.endswith("?") for item in plan.tasks):
        return None, "it has no open task. Nobody can answer a question: assume, and say so under Questions."
    return plan, ""


class _Drafter:
    """It has the seat of the agent's loop. It sees the operator's last commit, and no worktree is moved."""

    def __init__(
        self, loop: Loop, held: ExitStack, carry_on: CarryOn, tell: Callable[[Record], None]
    ) -> None:
        self._loop, self._carry_on, self._tell = loop, carry_on, tell
        agent, self._chosen = loop.agent, settings.load(loop.agent.fam)
        self._place, self._resume = workplace.Workplace(loop.find_workplace().top), ""
        self._said, self._is_joining = list[str](), False
        self._home = private.of_agent(agent.fam, agent.name) / private.HOME
        self._copies: dict[str, bytes] = {}
        if not self._chosen.sandbox.enabled:  # always the same folder, since a program may have to trust it
            scratch.remove(folder := status.folder(agent.fam, agent.name) / "draft")
            held.callback(scratch.remove, folder)
            files.make_folder(folder)
            made = confined_run.operators_commit(agent.fam, folder)
            self._place = workplace.Workplace(made.top if made else folder)
        self._held = held

    def request(self, goal: Goal) -> str:
        brief = shipped(__package__).joinpath("drafting.md").read_text(encoding="utf-8")
        if goal.text or not goal.path:
            source = f", from the file {one_line(goal.path.name)}" if goal.path else ""
            return f"{brief}\n---\nThe operator's goal{source}:\n{quote(goal.text)}\n"
        where = str(goal.path)
        if self._chosen.sandbox.enabled:
            self._copies = {(name := f"{_GOALS}/{goal.path.name}"): goal.data}
            where = str(Path.home() / name)
            self._held.callback(private.remove, self._home, _GOALS)
        return f"{brief}\n---\nThe operator's goal is in this file. Read it first:\n{where}\n"

    def _hear(self, event: Event) -> None:
        if isinstance(event, Said):
            self._said.append((self._said.pop() if self._is_joining and event.is_piece else "") + event.text)
        self._is_joining = isinstance(event, Said) and event.is_piece

    def ask(self, text: str, subject: str) -> list[str]:
        """Each thing that it said, the last first."""
        loop, agent, is_confined = self._loop, self._loop.agent, self._chosen.sandbox.enabled
        fields: codec.Json = {
            "id": records.new_id(now := agent.fam.clock()),
            "from": OPERATOR,
            "to": agent.name,
            "type": ASK,
        }
        fields |= {"ts": now, "payload": {"subject": subject, "text": text}}
        question = records.shaped(fields, "", Message, mailbox=agent.name, state="")
        cell = (
            confined_run.ConfinedRun(agent, self._place, self._carry_on, only_reads=True)
            if is_confined
            else None
        )
        launch = loop.runner.ask(question, self._place, self._resume, is_confined)
        launch = replace(launch, needs=replace(launch.needs, copies=launch.needs.copies | self._copies))
        run, self._said, self._is_joining = Run(agent, launch, [question], self._place, cell), [], False
        run.on_event = self._hear
        journal.record(agent, "run", "run", run.recorder.record.id, summary=subject)

        def tend(pid: int) -> bool:
            loop.shift.note(run.recorder.record)
            self._tell(run.recorder.record)
            return self._carry_on(pid) and not files.exists(status.stop_path(agent.fam, agent.name))

        try:
            outcome = run.carry_out(self._chosen.loop.timeout, loop.seat, tend)
        finally:
            loop.shift.note(run.recorder.record)
        if outcome.cause == outcomes.STOPPED:
            raise Refused(f"The draft was stopped ({loop.shift.total().in_words()}).")
        if outcome.cause:
            cost = loop.shift.total().in_words()
            raise Refused(f"{agent.name} drafted no plan ({cost}): {outcome.words}", remedy=outcome.remedy)
        self._resume = conversations.checked(run.recorder.conversation)
        return [each for each in reversed(self._said) if each.strip()] or [
            run.printed.decode(errors="replace")
        ]


def _seated(
    operator: Operator, actor: str, runner_for: Callable[[Agent], Runner], held: ExitStack, shift: Shift
) -> Loop:
    """With no name, the first agent that is free. One whose role is to coordinate comes before the others."""
    fam, chosen = operator.fam, settings.load(operator.fam)
    names = (
        [fam.check_member(actor)]
        if actor
        else sorted(fam.agents(), key=lambda each: chosen.agent(each).usual_role != "coordinator")
    )
    refusal = Refused("This fam has no agent to draft a plan.", remedy="`famtui init` adds one.")
    for name in names:
        try:
            agent = identity.on_behalf_of(operator, name)
            return held.enter_context(Loop(agent, runner_for(agent), chosen.loop, shift, lambda line: None))
        except Refused as why_not:
            refusal = why_not
    raise refusal


def draft(
    operator: Operator,
    goal: Goal,
    actor: str,
    runner_for: Callable[[Agent], Runner],
    carry_on: CarryOn,
    tell: Callable[[str, Total], None],
) -> Drafted:
    """`tell` is given what the agent is doing, and the cost so far, several times a second."""
    agents, shift = operator.fam.agents(), Shift()
    with ExitStack() as held:
        name = (loop := _seated(operator, actor, runner_for, held, shift)).agent.name
        drafter = _Drafter(
            loop, held, carry_on, lambda run: tell(f"{name}: {run.summary or 'reading'}", shift.total())
        )
        request = text = drafter.request(goal)
        subject, best = f"Draft a plan: {goal.path.name if goal.path else headline(goal.text)}", None
        for _ in range(1 + _MENDS):
            try:
                said = list(map(_plan_in, drafter.ask(text, subject)))
            except Refused as refusal:
                if not best:
                    raise
                return best._replace(problem=f"{best.problem} {refusal}", spent=shift.total())
            # It may have given the plan, and then a last word.
            answer = next((each for each in said if each.startswith("# ")), said[0])
            made = Drafted(name, answer, *_loaded(answer, agents), shift.total())
            is_worse = best and not made.plan and 2 * len(answer) < len(best.text)
            best = best._replace(spent=made.spent) if best and is_worse else made
            if best.plan:
                break
            tell(f"{name}'s draft does not load: {best.problem}", shift.total())
            text = (
                f"{request}\n---\nYou answered:\n{quote(best.text)}\n\nThat does not load: {best.problem}\n"
            )
            text += "Answer again with the whole plan, mended, and nothing else.\n"
    assert best
    return best


def save(drafted: Drafted, out: Path, replaces: bytes | None) -> Path:
    """`replaces` is what the operator has agreed to lose. Any other file stays, and the draft goes beside it."""
    data, out = drafted.text.encode(), repo.real(out)
    if drafted.plan and replaces is not None and files.read(out) == replaces:
        files.write(out.parent, out, data)
        return out
    for number in count(1):
        path = out.with_stem(f"{out.stem}-{number}") if number > 1 else out
        with files.explained("write", path), suppress(FileExistsError), path.open("xb") as file:
            file.write(data)
            break
    return path
