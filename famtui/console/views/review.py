"""A change at full size: an overview and a page for each file, and where the next hunk, critique or match is."""

from collections.abc import Callable, Iterator, Sequence

from famstore.diffs.comparison import GENERATED, File
from famstore.oversight.reading.reading import Change, Reading
from famstore.oversight.snapshot.state import Unproposed
from famstore.proposals.fold import OPEN, Proposal
from famstore.text import count, short
from famtui.console import syntax
from famtui.console.content import (
    GAP,
    Cell,
    Column,
    Detail,
    Part,
    Row,
    Table,
    dotted,
    fact,
    heading,
    line,
    text_parts,
)
from famtui.console.tones import ACCENT, BAD, DIM, GOOD, KEY, PLAIN, STRONG, WARN
from famtui.console.views import changes, diffs
from famtui.console.views.diffs import Page
from famtui.console.views.parts import payload_parts, staged
from famtui.console.views.view import Scene

OVERVIEW = 0
_STATUS_TONES = {"A": GOOD, "D": WARN, "R": ACCENT}
Spot = tuple[int, int]
"""A page, and a part of it."""


def _fitting(path: str, width: int) -> str:
    """A file's own name matters most, so folders go first."""
    while len(path) > width and "/" in path.removeprefix("…/"):
        path = "…/" + path.removeprefix("…/").partition("/")[2]
    return path.removeprefix("…/") if len(path) > width else path


class Review:
    """Page 0 is the overview, and the files follow."""

    def __init__(self, reading: Reading, scene: Scene) -> None:
        self.reading, self.scene, self.files = reading, scene, reading.comparison.files
        self.proposals, self.sought = reading.proposals, ""
        self._unfolded: set[str] = set()
        self._pages: dict[int, Page] = {}
        self.follow(scene)

    def follow(self, scene: Scene) -> None:
        """Take in what was said since. The commits stay those that were opened."""
        before, self.scene = self.proposals, scene
        live = {(one.id, one.commit): one for one in scene.snapshot.proposals}
        newer = (live.get((one.id, one.commit), one) for one in before)
        self.proposals = [
            max(old, new, key=lambda one: len(one.history)) for old, new in zip(before, newer, strict=True)
        ]
        if self.proposals != before:
            self._pages.clear()

    @property
    def change(self) -> Change:
        return self.proposals[0] if isinstance(self.reading.change, Proposal) else self.reading.change

    @property
    def latest(self) -> Change | None:
        """The change as it is now, unless it has ended."""
        snapshot, change = self.scene.snapshot, self.reading.change
        if isinstance(change, Proposal):
            return next((one for one in snapshot.proposals if one.id == change.id), None)
        return next((Unproposed(one) for one in snapshot.survey.work if one.actor == change.work.actor), None)

    @property
    def is_outdated(self) -> bool:
        return isinstance(latest := self.latest, Proposal) and latest.commit != self.reading.commit

    @property
    def is_open(self) -> bool:
        return not isinstance(change := self.reading.change, Proposal) or change.state == OPEN

    @property
    def has_ended(self) -> bool:
        return self.is_open and self.latest is None

    def prepare_colours(self) -> None:
        examples = {
            one.path.rpartition("/")[2].rpartition(".")[2]: one.path for one in self.files if not one.fold
        }
        for language in map(syntax.language_of, list(examples.values())[:20]):
            syntax.lexer(language)

    # Pages.

    def page(self, number: int) -> Page:
        if number not in self._pages:
            for oldest in list(self._pages)[:-8]:
                del self._pages[oldest]
            one = self.files[number - 1]
            folded = bool(one.fold) and one.path not in self._unfolded
            self._pages[number] = Page(
                self.reading.comparison, one, self.proposals, folded=folded, sought=self.sought
            )
        return self._pages[number]

    def toggle_fold(self, number: int) -> None:
        if (one := self.files[number - 1]).path not in self._unfolded:
            self.reading.comparison.unfold(one)
        self._unfolded ^= {one.path}
        self._pages.pop(number, None)

    def seek(self, text: str) -> None:
        self.sought = text
        self._pages.clear()

    def detail(self, number: int) -> Detail:
        if number == OVERVIEW:
            return Detail("Overview", list(self._overview()))
        return Detail(diffs.name_of(self.files[number - 1]), self.page(number))

    def _overview(self) -> Iterator[Part]:
        reading, change = self.reading, self.change
        if isinstance(change, Proposal):
            yield from (*text_parts(change.summary, STRONG), (GAP, *changes.words_on(change), GAP))
            yield from (
                () if self.has_ended else changes.evidence(changes.judged(change, self.scene), self.scene)
            )
        else:
            yield (line((f"{change.work.actor} has {change.summary} that nobody has proposed.", STRONG)),)
        if said := diffs.critiques(self.proposals):
            yield heading("Critiques and comments")
            yield from ((block,) for block in said)
        if reading.commits:
            yield heading(
                count(len(reading.commits), "commit") + " since you last looked" * reading.since_last
            )
        for commit in reading.commits:
            subject, _, body = commit.message.partition("\n")
            yield (fact(short(commit.id), subject[:1000], (f"  {commit.author}", DIM)),)
            yield from ((fact("", (body.strip()[:8000], DIM)),),) if body.strip() else ()
        for task in reading.tasks:
            yield from (heading(f"Task {task.name}"), *payload_parts(task.payload)[1:])

    # The list and the header.

    def table(self, width: int) -> Table:
        cited = {each.event.file for one in self.proposals for each in one.critiques}
        sizes = max((len(diffs.size_of(one)) for one in self.files), default=1)
        room, marks = width - sizes - 8, self.reading.marks

        def cells(one: File | None, now: float) -> Sequence[Cell]:
            if one is None:
                return "", ("Overview", STRONG), ""
            is_viewed, flag = marks.has_viewed(one), " ▲" * (one.path in cited)
            name = _fitting(one.path, room - len(flag)) + flag, DIM if is_viewed or one.fold else PLAIN
            status = ("✓", KEY) if is_viewed else (one.status, _STATUS_TONES.get(one.status, DIM))
            return status, name, (diffs.size_of(one), DIM)

        rows = [Row("/", None, cells), *(Row(one.path, one, cells) for one in self.files)]
        title = f"Files · {sum(map(marks.has_viewed, self.files))} of {len(self.files)} viewed"
        return Table(title, (Column(1), Column(), Column(sizes, right=True)), rows)

    def header(self) -> tuple[list[Cell], list[Cell]]:
        """What it is, and how it stands."""
        change, standing = self.change, list[Cell]()
        if isinstance(change, Proposal):
            title = change.numbered
            state = (
                ("ended", DIM)
                if self.has_ended
                else staged(self.scene.snapshot.change(change, self.scene.now).stage)
            )
            standing = [change.author, state]
        else:
            title = f"{change.work.actor}'s unproposed work"
        facts = [*dotted([*standing, ""]), *diffs.totals(self.files)]
        return [("Review  ", KEY), (title, STRONG)], ["  ", *facts]

    def banner(self) -> list[Cell]:
        if self.has_ended:
            return [("It has been merged or withdrawn since you opened it.", BAD)]
        if self.is_outdated:
            return [("It has been revised since you opened it. ", BAD), ("i", KEY), " shows what changed."]
        if self.reading.since_last:
            what = "Only what" if self.files else "Nothing has"
            return [(f"{what} changed since you last looked. ", WARN), ("i", KEY), " shows all of it."]
        if self.reading.earlier:
            return [
                ("It has been revised since you last looked. ", ACCENT),
                ("i", KEY),
                " shows only what changed.",
            ]
        return []

    # Finding the next of something, from a spot and in a direction.

    def _next(self, at: Spot, step: int, within: Callable[[int, int | None], int | None]) -> Spot | None:
        """`within` takes a page, and the part to start from, or None for its near end."""
        for number in range(at[0], len(self.files) + 1 if step > 0 else 0, step):
            if number and (part := within(number, at[1] + step if number == at[0] else None)) is not None:
                return number, part
        return None

    def _row_search(
        self, step: int, search: Callable[[File, int], int | None]
    ) -> Callable[[int, int | None], int | None]:
        def within(number: int, part: int | None) -> int | None:
            one = self.files[number - 1]
            last = self.reading.comparison.patch(one).rows - 1
            row = search(one, (0 if step > 0 else last) if part is None else part - 1)
            return None if row is None or one.is_submodule else row + 1

        return within

    def next_hunk(self, at: Spot, step: int) -> Spot | None:
        def search(one: File, row: int) -> int | None:
            is_folded = one.fold and one.path not in self._unfolded
            return None if is_folded else self.reading.comparison.patch(one).next_hunk(row, step)

        return self._next(at, step, self._row_search(step, search))

    def next_match(self, at: Spot, step: int) -> Spot | None:
        """It goes on from the other end. A generated file that has the match is unfolded."""

        def search(one: File, row: int) -> int | None:
            if one.fold not in ("", GENERATED) and one.path not in self._unfolded:
                return None
            return self.reading.comparison.patch(one).next_match(self.sought, row, step)

        within, other_end = self._row_search(step, search), (0 if step > 0 else len(self.files) + 1, 0)
        found = self._next(at, step, within) or self._next(
            other_end, step, lambda number, part: within(number, part) if number <= len(self.files) else None
        )
        if found and self.page(found[0]).folded:
            self.toggle_fold(found[0])
        return found

    def next_critique(self, at: Spot, step: int) -> Spot | None:
        cited = {each.event.file for one in self.proposals for each in one.critiques}

        def within(number: int, start: int | None) -> int | None:
            one = self.files[number - 1]
            if not cited & {one.path, one.was or one.path}:
                return None
            page = self.page(number)
            parts = sorted({0 if row is None or len(page) == 1 else row + 1 for row in page.critiques})[
                ::step
            ]
            return next((part for part in parts if start is None or (part - start) * step >= 0), None)

        return self._next(at, step, within)
