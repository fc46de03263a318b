"""Reads what an agent sends in the Agent Client Protocol, as events and an outcome."""

import re
import shlex
import time
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from famstore.disk.codec import Json, shaped
from famstore.loops import outcomes, status
from famstore.loops.launch import Parser
from famstore.loops.outcomes import Outcome
from famstore.runs.events import Called, Denied, Event, Returned, Said, Started
from famstore.text import span
from famtui.programs.base import Wake, as_text, change_in, table
from famtui.programs.site import SERVER

STARTING, RESUMING, PROMPTING = "starting", "resuming", "prompting"
BEGAN, NO_SERVER, DENIED, ENDED, FAILED = "began", "no server", "denied", "ended", "failed"
NOT_KEPT = "-"
"""For the conversation of an agent that can't resume one."""
_CODES = {-32000: outcomes.LOGIN, -32003: outcomes.QUOTA}
_STOPS = {"max_tokens": outcomes.CONVERSATION}
_OURS = re.compile(rf"(mcp_+)?{SERVER}[_.:/-]\w+$|\w+ \({SERVER} MCP Server\)")
_RETRIES_FOR, _LONGEST_SILENCE, _MOST_CALLS = 15.0, 600.0, 200


class Note(Struct, omit_defaults=True, rename={"what": "famtui"}):
    """From famtui's side of the conversation."""

    what: str
    words: str = ""
    step: str = ""
    call: str = ""
    code: int = 0


class Calls:
    """An update has only those fields of a tool call that have changed."""

    def __init__(self) -> None:
        self.known: dict[str, Json] = {}

    def take(self, message: Any) -> str:
        """Gives the id of the call that the message is about, if any."""
        news = table(message, "params", "update") or table(message, "params", "toolCall")
        if not isinstance(call := news.get("toolCallId"), str):
            return ""
        first = {"name": table(news, "_meta").get("toolName") or news.get("title")}
        self.known[call] = self.known.get(call, first) | {key: value for key, value in news.items() if value}
        if len(self.known) > _MOST_CALLS:
            del self.known[next(iter(self.known))]
        return call

    def kind_of(self, call: str) -> str:
        return as_text(self.known.get(call, {}).get("kind"))

    def of(self, call: str) -> Called:
        known, kind = self.known.get(call, {}), self.kind_of(call)
        name, title, given = as_text(known.get("name")), as_text(known.get("title")), table(known, "rawInput")
        if kind == "execute":
            words = given.get("command") or title
            return Called(
                call,
                "command",
                name,
                shlex.join(map(str, words)) if isinstance(words, list) else as_text(words),
            )
        places = known.get("locations")
        paths = [table(each).get("path") for each in places] if isinstance(places, list) else []
        path = ", ".join(map(as_text, paths)) or as_text(given.get("file_path") or given.get("filePath"))
        if kind in ("edit", "delete", "move"):
            return Called(call, "edit", name, path or title, as_text(given.get("diff")) or change_in(given))
        return Called(call, "famtui" if _OURS.match(name) else "other", name, path or as_text(given))

    def output_of(self, call: str) -> str:
        known = self.known[call]
        blocks = content if isinstance(content := known.get("content"), list) else []
        return as_text([table(each, "content") for each in blocks]).strip() or as_text(known.get("rawOutput"))


class Stream(Parser):
    wording = (
        (outcomes.CONVERSATION, r"maximum context length|context_length_exceeded|prompt is too long"),
        (outcomes.SETUP, r"unknown (?:option|argument|command)|Can't run \S+ in the sandbox"),
        (outcomes.LOGIN, r"\b40[13]\b|unauthori[sz]ed|authentication (?:required|failed|error)"),
        (outcomes.BILLING, r"\b402\b|insufficient (?:balance|credits|funds)"),
        (outcomes.QUOTA, r"\b429\b|too many requests"),
        (outcomes.OUTAGE, r"\b50[0234]\b|cannot connect to API|unable to connect"),
    )

    def __init__(self, wake: Wake, title: str) -> None:
        self._wake, self._title, self._calls = wake, title, Calls()
        self._begun: set[str] = set()
        self._conversation = self._model = ""
        self._has_answered = self._was_served = self._has_denied = False
        self._end: Outcome | None = None
        self._hopeless: Outcome | None = None
        self._heard_at = self._looked_at = time.monotonic()
        self._errors_seen, self._answers_seen, self._troubled_at = 0, 0, 0.0

    def errors(self) -> list[str]:
        """What its model's server has said in this run, oldest first, where the agent keeps that to itself."""
        return []

    def parse(self, fields: Json) -> Iterator[Event]:
        self._model = as_text(table(fields, "result", "models").get("currentModelId")) or self._model
        update = table(fields, "params", "update")
        if "famtui" in fields:
            yield from self._noted(shaped(fields, Note))
        elif call := self._calls.take(fields):
            self._heard(has_answered=True)
            yield from self._call(call, is_asked_about="id" in fields)
        elif update.get("sessionUpdate") == "agent_thought_chunk":
            self._heard(has_answered=False)
        elif update.get("sessionUpdate") == "agent_message_chunk" and (
            text := table(update, "content").get("text")
        ):
            self._heard(has_answered=True)
            yield Said(as_text(text), is_piece=True)

    def _heard(self, *, has_answered: bool) -> None:
        self._heard_at, self._troubled_at = time.monotonic(), 0
        self._has_answered |= has_answered

    def _call(self, call: str, is_asked_about: bool) -> Iterator[Event]:
        known = self._calls.known[call]
        is_over = known.get("status") in ("completed", "failed")
        is_whole = (
            is_asked_about or known.get("status", "pending") != "pending"
        )  # until then it may be half written
        self._begun |= set() if "told" in known else {call}
        if "told" not in known and is_whole:
            known["told"] = True
            yield self._calls.of(call)
        if is_over and call in self._begun:
            self._begun.remove(call)
            is_ok = known["status"] == "completed" and not table(known, "rawOutput", "metadata").get("exit")
            yield Returned(call, is_ok, self._calls.output_of(call))

    def _noted(self, note: Note) -> Iterator[Event]:
        if note.what == BEGAN:
            self._conversation = note.words
            yield Started(note.words, self._model)
        elif note.what == DENIED:
            self._begun.discard(note.call)
            self._has_denied = True
            yield Denied(note.call, note.words)
        elif note.what == NO_SERVER:
            self._hopeless = self._without_tools()
        elif note.what == ENDED:
            is_done = note.words == "end_turn" or (note.words == "cancelled" and self._has_denied)
            words = f"it ended its turn with “{note.words}”"
            self._end = Outcome() if is_done else Outcome(_STOPS.get(note.words, outcomes.OTHER), words)
        elif note.what == FAILED:
            known = outcomes.recognise(note.words, "", self.wording)
            unstated = {STARTING: outcomes.SETUP, RESUMING: outcomes.CONVERSATION}.get(note.step)
            cause = _CODES.get(note.code) or (known[0] if known else unstated)
            self._end = Outcome(cause or outcomes.OTHER, note.words.removeprefix("Internal error: "))

    def _without_tools(self) -> Outcome:
        words = f"{self._title} has no famtui tools: it did not start famtui's server."
        return Outcome(
            outcomes.SETUP, words, "Its output may say why. Its own settings must allow MCP servers."
        )

    def _stalled(self, now: float) -> Outcome | None:
        """An agent that waits out a limit says nothing, and may do so for hours."""
        if (answers := len(self.used_so_far())) > self._answers_seen:  # a sub-agent's are in no update
            self._answers_seen, self._troubled_at = answers, 0
        if len(errors := self.errors()) > self._errors_seen:
            self._errors_seen, self._troubled_at = len(errors), self._troubled_at or now
        if self._troubled_at and now - self._troubled_at > _RETRIES_FOR:
            known = outcomes.recognise(errors[-1], "", self.wording) if errors else None
            return Outcome(known[0] if known else outcomes.OUTAGE, "".join(errors[-1:]))
        if now - self._heard_at > _LONGEST_SILENCE and not self._begun:
            words = f"{self._title} has sent nothing for {span(_LONGEST_SILENCE)}, and may be waiting out a limit."
            return Outcome(outcomes.OUTAGE, words)
        return None

    def hopeless(self) -> Outcome | None:
        fam, name, now = self._wake.agent.fam, self._wake.agent.name, time.monotonic()
        if self._has_answered and not (self._was_served or self._wake.only_reads):
            self._was_served = status.was_served(fam, name)
            self._hopeless = None if self._was_served else self._without_tools()
        if not (self._hopeless or self._end) and now - self._looked_at > 1:
            self._looked_at, self._hopeless = now, self._stalled(now)
        return self._hopeless

    def outcome(self, code: int, errors: str) -> Outcome | None:
        """Its exit status says nothing once its turn has ended."""
        return self._end
