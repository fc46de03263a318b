"""`famtui hook`: answers an agent program's hook, in the one shape that all three programs read.

Whatever goes wrong it exits 0, because any other exit can reject the user's prompt. The fault goes to the
journal, for `doctor`. It runs on every prompt, so it imports as little as it can.
"""

import os
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from famstore.disk import codec
from famstore.disk.codec import Json
from famstore.drift import alerts, dangers
from famstore.errors import Damaged, Refused
from famstore.fam import identity, journal, roots
from famstore.fam.handles import Agent, Fam
from famstore.fam.names import is_name
from famstore.loops import by_hand
from famstore.programs import BROKERED, LOOP_RUN
from famstore.prompting import news, reminders
from famstore.prompting.quoting import LEGEND
from famstore.text import headline, one_line
from famtui.hook import entry

if TYPE_CHECKING:
    from famtui.programs.base import Program

LIMIT = 7900
START, PROMPT, STOP, COMPRESS = (
    ("SessionStart",),
    ("UserPromptSubmit", "BeforeAgent"),
    ("Stop", "AfterAgent"),
    ("PreCompress",),
)
_CUT = "\n(Cut short. `famtui prime` shows everything.)"


def _text(event: Json, *keys: str) -> str:
    return next((value for key in keys if isinstance(value := event.get(key), str)), "")


def _fitted(text: str, shape: Callable[[str], Json]) -> str:
    """The limit is on the bytes printed, escapes included, so it holds however a program counts characters."""
    if len(whole := codec.encode(shape(text))) <= LIMIT:
        return whole.decode()

    def cut(room: int) -> bytes:
        return codec.encode(shape(text[:room] + _CUT))

    return cut(bisect_right(range(LIMIT), LIMIT, key=lambda room: len(cut(room))) - 1).decode()


def _context(name: str, text: str) -> str:
    return _fitted(text, lambda t: {"hookSpecificOutput": {"hookEventName": name, "additionalContext": t}})


def _program(agent: Agent) -> "Program | None":
    from famstore.fam import settings
    from famtui import programs

    name = settings.load(agent.fam).agent(agent.name).program
    return programs.load(name) if name else None


def _priming(agent: Agent, event: Json, told: news.Told) -> str:
    """`prime`, if this conversation has not had it since its start or its last compaction."""
    name = _text(event, "hook_event_name")
    if not (name in START or name == "BeforeAgent" or told.was_compacted):
        return ""
    from famstore.loops import conversations
    from famstore.notes import recall
    from famstore.prompting.prime import prime
    from famstore.sandbox import private
    from famstore.team import ignoring

    program = _program(agent)
    home = private.of_agent(agent.fam, agent.name) / private.HOME if BROKERED in os.environ else None
    compaction = (
        program.last_compaction(told.conversation, home) if program and is_name(told.conversation) else ""
    )
    if name in START:
        with suppress(Refused):  # a store that can't be written can still be told of
            conversations.remember(agent, told.conversation)
            if agent.fam.checkout and not os.environ.get(LOOP_RUN):
                ignoring.refresh(agent.fam, agent.fam.checkout)
        recall.rebuild(agent.fam, 2**20)
        due = _text(event, "source") != "resume" or told.primed != compaction
    else:
        due = told.was_compacted or told.primed not in (None, compaction)
    if not due:
        return ""
    told.primed, text = compaction, prime(agent.fam, agent.name).text
    return program.literal(text) if program and program.expands_hook_text and name in START else text


def _arguments(event: Json) -> Json:
    return found if isinstance(found := event.get("tool_input"), dict) else {}


def _note_state(agent: Agent, event: Json, state: str, about: str = "") -> None:
    if not os.environ.get(LOOP_RUN):
        where = _text(event, "session_id"), _text(event, "transcript_path")
        with suppress(Refused):
            by_hand.note(agent, state, headline(dangers.masked(about[:2000])), *where)


def _decide(agent: Agent, event: Json, run: str) -> str:
    from famstore.fam import settings
    from famstore.loops import held_calls

    name, arguments = _text(event, "hook_event_name"), _arguments(event)
    if not (
        (program := _program(agent)) and _text(event, "tool_name") and arguments is event.get("tool_input")
    ):
        raise Damaged("it names no call, or the agent has no program")
    call = program.call_in(event["tool_name"], arguments, _text(event, "cwd"))
    if name == entry.VETOES:
        return (words := held_calls.veto(agent, call, run)) and entry.refusal(name, words)
    manner = ["Outside its sandbox."] if arguments.get("dangerouslyDisableSandbox") else []
    cwd, checkout = _text(arguments, "workdir") or _text(event, "cwd"), agent.fam.checkout
    if call.kind == "command" and cwd and checkout and Path(cwd).resolve() != checkout.top:
        manner.append(f"In {one_line(cwd, 1000)}.")
    why = f"Its reason: {said}" if (said := _text(arguments, "description")) else ""
    words = held_calls.ask(agent, call, why, run, settings.load(agent.fam).loop.ask_wait, " ".join(manner))
    return entry.refusal(name, words) if words else entry.permission("allow")


def _answer(agent: Agent, event: Json) -> str:
    name, conversation = _text(event, "hook_event_name"), _text(event, "session_id")
    run = os.environ.get(LOOP_RUN)
    if run and name in (entry.ASKS, entry.VETOES):
        return _decide(agent, event, run)
    if name in entry.RAN:
        alerts.watch_command(agent, _text(_arguments(event), "command"))
    elif name == "SessionEnd":
        by_hand.forget(agent.fam, agent.name, conversation)
    elif name == entry.ASKS or (
        name == "Notification" and "permission" in _text(event, "notification_type").lower()
    ):
        _note_state(
            agent, event, by_hand.WAITING, _text(_arguments(event), "command") or _text(event, "message")
        )
    elif name in COMPRESS:
        if _text(event, "trigger") == "manual":  # the automatic one fires before every model call
            news.forget(agent)
    elif name in STOP:
        answer = _text(event, "last_assistant_message", "prompt_response")
        with journal.guarded(
            agent.fam, "hook"
        ):  # trouble with drift must not keep the mail from being mentioned
            alerts.ack_by_markers(agent, answer)
            alerts.watch(agent, answer, "answer")
        reason = "" if event.get("stop_hook_active") else news.reason_to_stay(agent.fam, agent.name)
        _note_state(agent, event, by_hand.WORKING if reason else by_hand.IDLE)
        return reason and _fitted(reason, lambda text: {"decision": "block", "reason": text})
    elif name in (*START, *PROMPT):
        if run and _text(event, "source") != "compact":
            return ""  # the loop's own prompt has it all
        given = _text(event, "prompt")
        is_working = name in PROMPT or _text(event, "source") == "compact"
        _note_state(agent, event, by_hand.WORKING if is_working else by_hand.IDLE, given)
        prompt = "" if LEGEND in given else given  # famtui's own words are no conduct
        with journal.guarded(agent.fam, "hook"):
            alerts.watch(agent, prompt, "prompt")
        told = news.Told(agent, conversation)
        lines = news.since_told(agent.fam, agent.name, told)
        with journal.guarded(agent.fam, "hook"):
            lines.extend(reminders.recalled(agent.fam, prompt) if prompt else ())
        if not (text := _priming(agent, event, told)):
            if name in START:
                return ""  # the news comes with the prompt
            text = "\n".join([f"News for {agent.name} from the fam. {LEGEND}", *lines]) if lines else ""
        if codec.encode(_CUT)[1:-1].decode() in (answer := text and _context(name, text)):
            told.keep_only_what_is_in(answer)
        with suppress(Refused):
            told.save()
        return answer
    elif not name:
        raise Damaged("its input has no hook_event_name")
    return ""


def _read_event(data: bytes) -> Json | Damaged:
    try:
        if len(data) > entry.LONGEST:
            raise Damaged("it is over 16 MiB")
        return codec.decode_object(data)
    except Damaged as damage:
        return Damaged(f"its input can't be read: {damage.cause}")


def _serve(fam: Fam, event: Json | Damaged) -> str | None:
    if not identity.identify(fam, serving=True).sources:
        return None  # the operator's own conversation, in the main checkout
    if isinstance(event, Damaged):
        raise event
    return _answer(identity.as_agent(fam, serving=True), event)


def _started_in(event: Json | Damaged) -> Path | None:
    """The event's `cwd` follows the agent's `cd`, perhaps into another's worktree, so it comes second."""
    places = (
        os.environ.get("CLAUDE_PROJECT_DIR", ""),
        "" if isinstance(event, Damaged) else _text(event, "cwd"),
    )
    return next((Path(place) for place in places if os.path.isdir(place)), None)


def answer_to(data: bytes) -> str | None:
    """None after a fault, or if it is no agent's."""
    with suppress(BaseException):
        fam = roots.open_fam(cwd=_started_in(event := _read_event(data)))
        with journal.guarded(fam, "hook"):
            return _serve(fam, event)
    return None
