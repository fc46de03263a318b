"""A run as steps that a person can read. Only where each step lies in the file is kept in memory."""

from array import array
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from famstore.drift import dangers
from famstore.runs import events
from famstore.runs.events import (
    Called,
    Committed,
    Denied,
    Event,
    Finished,
    Output,
    Printed,
    Retrying,
    Returned,
    Said,
    Started,
    Used,
    Woken,
)
from famstore.text import one_line, short, uncoloured

WOKEN, SAID, COMMAND, EDIT, TOOL = "woken", "said", "command", "edit", "tool"
PRINTED, OUTPUT, RETRY, COMMIT, END = "printed", "output", "retry", "commit", "end"
OK, FAILED, REFUSED = "ok", "failed", "refused"
SIGNS = {WOKEN: "✉", SAID: "“", COMMAND: "$", EDIT: "✎", TOOL: "•", RETRY: "↻", COMMIT: "◆", END: "■"}
_MOST_JOINED, _MOST_OPEN = 64_000, 1000


class Step(NamedTuple):
    kind: str
    ts: float
    text: str
    body: str = ""
    """What it opens to: a call's output, an edit's lines, or the reason for a refusal."""
    outcome: str = ""
    """Empty for a call that has not returned."""

    @property
    def is_prose(self) -> bool:
        return self.kind in (SAID, PRINTED, OUTPUT)

    @property
    def line(self) -> str:
        return f"{SIGNS.get(self.kind, ' ')} {one_line(self.text, 400)}"

    @property
    def trouble(self) -> str:
        """A line on a call that did not go well."""
        if self.outcome not in (FAILED, REFUSED) or self.kind == END:
            return ""
        words = self.body[:300] if self.outcome == REFUSED else self.body.strip()[-300:].rpartition("\n")[2]
        return f"{self.outcome}: {one_line(words, 300)}".rstrip(": ")

    def as_text(self) -> str:
        if self.is_prose or self.kind == END:
            return self.text
        return f"{self.line}\n  {self.trouble}".rstrip()


def _of_call(call: Called, result: Event | None) -> Step:
    kind = {"command": COMMAND, "edit": EDIT}.get(call.kind, TOOL)
    name = call.tool.replace("mcp__famtui__", "famtui.").replace("mcp_famtui_", "famtui.")
    text = f"{name} {call.subject}".strip() if kind == TOOL else call.subject
    if isinstance(result, Denied):
        return Step(kind, call.ts, text, f"{result.reason}\n\n{call.change}".strip(), REFUSED)
    if not isinstance(result, Returned):
        return Step(kind, call.ts, text, call.change)
    body = call.change if call.change and result.ok else uncoloured(result.output)
    return Step(kind, call.ts, text, body, OK if result.ok else FAILED)


def _step(found: list[Event], result: Event | None) -> Step:
    match first := found[0] if found else None:
        case Called():
            return _of_call(first, result)
        case Said():
            whole = "".join(each.text for each in found if isinstance(each, Said))
            return Step(SAID, first.ts, dangers.masked(whole).strip())  # a secret may have come in pieces
        case Printed(text) | Output(text):
            return Step(
                PRINTED if isinstance(first, Printed) else OUTPUT, first.ts, uncoloured(text).rstrip()
            )
        case Woken():
            return Step(WOKEN, first.ts, f"{first.sender}: {first.text}")
        case Retrying(reason):
            return Step(RETRY, first.ts, f"Retrying: {reason}")
        case Committed(commit, subject):
            return Step(COMMIT, first.ts, f"Committed {short(commit)} {subject}")
        case Finished(cause, words):
            how = "Stopped" if cause == "stopped" else "Not done"
            return Step(END, first.ts, f"{how}: {words}" if cause else "Done.", "", FAILED if cause else OK)
    return Step(PRINTED, 0, "(This step can no longer be read.)")


@lru_cache(maxsize=200)
def _read(path: Path, start: int, end: int, result: int) -> Step:
    with suppress(OSError), open(path, "rb") as file:
        file.seek(start)
        found = list(filter(None, map(events.parsed, file.read(end - start).splitlines())))
        file.seek(result)
        return _step(found, events.parsed(file.readline()) if result else None)
    return _step([], None)


class Transcript:
    """One thread refreshes it, and any may read its steps."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._starts, self._ends, self._results = array("q"), array("q"), array("q")
        self._offset, self._is_joining = 0, False
        self._open: dict[str, int] = {}

    def refresh(self) -> "Transcript":
        with suppress(OSError), open(self.path, "rb") as file:
            file.seek(self._offset)
            for line in (line for line in file if line.endswith(b"\n")):
                self._note(events.parsed(line), self._offset, self._offset + len(line))
                self._offset += len(line)
        return self

    def _note(self, event: Event | None, start: int, end: int) -> None:
        was_joining, self._is_joining = self._is_joining, isinstance(event, Said) and event.is_piece
        if isinstance(event, Returned | Denied):
            if (index := self._open.pop(event.id, None)) is not None:
                self._results[index] = start
        elif was_joining and self._is_joining and end - self._starts[-1] < _MOST_JOINED:
            self._ends[-1] = end
        elif event and not isinstance(event, Started | Used):
            if isinstance(event, Called):
                self._open[event.id] = len(self)
                if len(self._open) > _MOST_OPEN:
                    del self._open[next(iter(self._open))]
            self._starts.append(start)
            self._ends.append(end)
            self._results.append(0)

    def __len__(self) -> int:
        return len(self._results)

    def __getitem__(self, index: int) -> Step:
        return _read(self.path, self._starts[index], self._ends[index], self._results[index])

    def is_whole(self, index: int) -> bool:
        """Whether nothing more will be added to that step."""
        return index not in self._open.values() and not (self._is_joining and index == len(self) - 1)

    def steps(self) -> Iterator[Step]:
        return (self[index] for index in range(len(self)))
