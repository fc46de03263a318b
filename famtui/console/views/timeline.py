"""The night as a timeline: a line for each agent, drawn to any width."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from famstore.loops import night
from famstore.oversight.findings.finding import grouped
from famstore.oversight.reports import graph
from famstore.text import local
from famtui.console.content import Cell, Span
from famtui.console.tones import ACCENT, BAD, DIM, FAINT, KEY, PLAIN, STRONG, WARN
from famtui.console.views.view import Scene

_INKS = {
    graph.WORK: ("▆", ACCENT),
    graph.REVIEW: ("▒", DIM),
    graph.SENT_BACK: ("✗", BAD),
    graph.ASKED: ("?", KEY),
}
_ENDINGS = {night.CAP: "cap", night.WAKES: "no wakes", night.TIME: "time up"}
_TICKS = (5, 10, 30, 60, 300, 600, 1800, 3600, 7200, 21600, 86400)
_LEAST_SPAN = 20.0


class Timeline(NamedTuple):
    stretches: Sequence[graph.Stretch]
    start: float
    end: float
    ending: str
    """What ended it, if that was a limit."""

    def _ruler(self, width: int) -> str:
        length, line = self.end - self.start, ""
        step = next((each for each in _TICKS if each / length * width >= 11), _TICKS[-1])
        for ts in range(int(self.start // step + 1) * step, int(self.end), step)[:width]:
            words, column = (
                local(ts, "%H:%M:%S" if step < 60 else "%H:%M"),
                int((ts - self.start) / length * width),
            )
            line = line.ljust(column) + words if len(line) <= column <= width - len(words) else line
        return line.ljust(width)

    def _track(self, stretches: Sequence[graph.Stretch], width: int) -> list[Cell]:
        track: list[Span] = [(" ", PLAIN)] * width
        for each in sorted(stretches, key=lambda each: each.start == each.end):  # marks go on top
            first, last = (
                min(max(int((ts - self.start) / (self.end - self.start) * width), 0), width - 1)
                for ts in each[2:4]
            )
            track[first : max(last, first + 1)] = [_INKS[each.kind]] * max(last - first, 1)
            if last - first > len(label := each.label if each.label.isascii() else ""):
                track[first : first + len(label)] = ((letter, STRONG) for letter in label)
        return [
            ("".join(text for text, _ in run), tone) for tone, run in groupby(track, lambda each: each[1])
        ]

    def lines(self, width: int, most: int) -> list[list[Cell]]:
        """The agents who worked longest have a line each, as far as there is room."""
        by_actor = grouped(sorted(self.stretches, key=lambda s: s.actor), lambda s: s.actor)
        busiest = sorted(by_actor, key=lambda actor: sum(each.start - each.end for each in by_actor[actor]))[
            : max(most - 2, 1)
        ]
        names, edge = min(max(map(len, busiest)), 10), "┃" * bool(self.ending)
        room = max(width - names - len(self.ending) - 4, 10)
        key: list[Cell] = [cell for kind, ink in _INKS.items() for cell in (ink, (f" {kind}  ", DIM))]
        more = f", and {len(by_actor) - len(busiest)} more agents" * (len(by_actor) > len(busiest))
        fill = "─" * max(width - len(more) - 14 - sum(len(each[0]) for each in key), 0)
        return [
            [("─ ", FAINT), (f"The night{more} ", STRONG), (f"{fill} ", FAINT), *key],
            [(" " * (names + 1) + self._ruler(room), DIM), (f"{edge} {self.ending}", WARN)],
            *(
                [f"{actor[:names]:<{names}} ", *self._track(by_actor[actor], room), (edge, WARN)]
                for actor in sorted(busiest)
            ),
        ]


def of(scene: Scene) -> Timeline | None:
    """The latest night, or else all the work on the plan. None if there is no plan, or no run."""
    snapshot, last = scene.snapshot, scene.snapshot.night
    if not scene.look.story.shares:
        return None
    since = max(snapshot.board.planned_at, last.started_at if last else 0)
    if not (found := list(graph.stretches(snapshot, scene.runs_since(since)))):
        return None
    start, end = found[0].start, scene.now if snapshot.is_night else max(each.end for each in found)
    is_cut = last and scene.look.story.causes and snapshot.how_the_night_ended and last.ending in _ENDINGS
    ending = f"{_ENDINGS[last.ending]} {local(snapshot.last_night, '%H:%M')}" if last and is_cut else ""
    return Timeline(found, start, max(end, start + _LEAST_SPAN), ending)
