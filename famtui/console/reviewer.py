"""The review screen: the files beside the diff, and the keys that move through them and give a verdict."""

from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any

from textual.app import ComposeResult
from textual.containers import Container

from famstore.errors import Refused
from famstore.oversight.actions.verdicts import Spot
from famstore.oversight.findings.items import DISMISS
from famstore.oversight.reading.reading import Change, Reading
from famstore.pipeline import Stage
from famstore.proposals.fold import OPEN, Proposal
from famtui.console.actions import judging, looking
from famtui.console.actions.table import ACTIONS
from famtui.console.actions.ui import Ui
from famtui.console.content import Cell, Column, Row, Selection, Span, Table
from famtui.console.dialogs.dialog import Dialog
from famtui.console.keys import IN_A_REVIEW
from famtui.console.runner import Runner
from famtui.console.tones import BAD, DIM, GOOD, KEY, WARN
from famtui.console.views import review as reviews
from famtui.console.views.review import OVERVIEW, Review
from famtui.console.widgets.bar import Bar, Piece, hint
from famtui.console.widgets.document import Notice
from famtui.console.widgets.field import Field
from famtui.console.widgets.pages import Pages
from famtui.console.widgets.rowlist import RowList
from famtui.console.widgets.scrolling import scroll

_OWN_KEYS = {
    key: (name, -1 if n else 1) for name, (keys, _) in IN_A_REVIEW.items() for n, key in enumerate(keys)
}


class Reviewer(Dialog):
    AUTO_FOCUS = "#diff"

    def __init__(self, ui: Ui, runner: Runner, review: Review, train: Sequence[Proposal]) -> None:
        """`train` has the changes that are aboard, if this is one of them. One that comes off stays listed."""
        super().__init__("Review", ())
        self._train, self._is_switching = list(train), False
        self._read = {review.reading.key: review.reading.commit}
        self._dropped, self._outdated = list[str](), set[str]()
        self.review, self._ui, self._runner = review, ui, runner
        self._files, self._diff = RowList("files", "pane", self._chosen), Pages("diff", "pane", self._turn)
        self._bars = {name: Bar(name) for name in ("header", "banner", "footer")}
        self._field = Field("filter", "Search the diff. Enter finds it, Esc cancels.")
        self._notice = Notice()
        self._number, self._cursors = OVERVIEW, dict[int, int]()

    def compose(self) -> ComposeResult:
        yield from (self._bars["header"], self._bars["banner"], Container(self._files, self._diff, id="body"))
        yield from (self._bars["footer"], self._field, self._notice)

    def on_mount(self) -> None:
        self._begin(OVERVIEW)

    def on_resize(self) -> None:
        self._list_files()

    def _begin(self, number: int) -> None:
        self._cursors.clear()
        self._list_files()
        self._go(number, 0)
        self.call_after_refresh(
            self.run_worker, self.review.prepare_colours, thread=True, exit_on_error=False
        )

    # Drawing.

    def _list_files(self) -> None:
        longest = 40 if self._train else max((len(one.path) for one in self.review.files), default=0)
        self._files.styles.width = width = min(max(longest + 18, 28), max(self.app.size.width * 3 // 10, 32))
        table = self.review.table(width)
        if self._train:
            rows, columns = (
                [],
                (Column(1), Column(), Column(4 if all(map(self._is_aboard, self._train)) else 9, True)),
            )
            for one in self._train:
                rows.append(Row(f"/{one.id}", one, self._change_cells, columns))
                rows += table.rows[1:] if one.id == self.review.reading.key else ()
            table = Table("Changes, in order", (Column(3, right=True), *table.columns[1:]), rows)
        self._files.show(table, 0)

    def _is_aboard(self, one: Proposal) -> bool:
        snapshot = self.review.scene.snapshot
        now = snapshot.board.proposals.get(one.id)
        return bool(now and now.state == OPEN and snapshot.train.carries(now.id, now.commit))

    def _stage_of(self, one: Proposal) -> str:
        """Of one that has come off."""
        scene = self.review.scene
        if now := next((each for each in scene.snapshot.proposals if each.id == one.id), None):
            return (
                "waits"
                if (stage := scene.snapshot.change(now, scene.now).stage) is Stage.APPROVED
                else str(stage)
            )
        return "left out" if one.id in self._dropped else "ended"

    def _revised(self) -> list[Proposal]:
        """Those aboard that were read here at another commit."""
        found = self.review.scene.snapshot.proposals
        return [
            one for one in found if self._read.get(one.id, one.commit) != one.commit and self._is_aboard(one)
        ]

    def _change_cells(self, one: Proposal, now: float) -> Sequence[Cell]:
        if not self._is_aboard(one):
            return ("✗", BAD), (one.numbered, DIM), (self._stage_of(one), BAD)
        if self.review.scene.snapshot.board.proposals.get(one.id, one).holds:
            return ("!", WARN), one.numbered, ("held", WARN)
        return (
            ("✓", GOOD),
            one.numbered,
            ("read" * (one.id in self._read and one.id not in self._outdated), DIM),
        )

    @property
    def _place(self) -> int:
        """Of this change, in the train and so in the list."""
        return next((n for n, one in enumerate(self._train) if one.id == self.review.reading.key), 0)

    def _draw_bars(self) -> None:
        review, keymap = self.review, self._ui.keymap
        title, standing = review.header()
        will_land = f" · {len(review.scene.look.story.changes)} of {len(self._train)} will land" * bool(
            self._train
        )
        self._bars["header"].show([Piece(title)], right=[Piece([*standing, (will_land, DIM)])])
        banner, ready = review.banner(), len(review.scene.look.story.changes)
        is_left_out = self._train and not self._is_aboard(self._train[self._place])
        if is_left_out and self._dropped[-1:] == [review.reading.key]:
            banner = [("It is left out. ", BAD), (keymap.key("undo"), KEY), " puts it back."]
        elif is_left_out and not review.is_outdated:
            banner = [(f"It is off the train: {self._stage_of(self._train[self._place])}.", BAD)]
        self._bars["banner"].show([Piece(banner)])
        self._bars["banner"].display = bool(banner)
        verdicts = [] if self._ui.read_only else judging.offered(review)
        hints = [hint("c", "Comment")] * bool(verdicts) + [
            hint(keymap.key(name), label) for name, label in verdicts
        ]
        if self._train:
            landing = [hint(keymap.key("close"), f"Land {ready}")] * bool(ready and not self._ui.read_only)
            others = [each for each in hints if each.key != keymap.key("close") and not is_left_out]
            hints = [*landing, hint("J", "Next"), *others]
        hints += [hint("]", "File"), hint("space", "Viewed"), hint("}", "Hunk")]
        hints += [hint(")", "Critique")] * any(one.critiques for one in review.proposals) + [
            hint("/", "Search")
        ]
        self._bars["footer"].show(hints, right=[hint(keymap.key("help"), "Help"), hint("escape", "Back")])

    def follow(self) -> None:
        """Called with each new look at the fam. Most have nothing new for it."""
        if not (self.is_mounted and (scene := self._ui.scene)):
            return
        before, after = self.review.scene.snapshot, scene.snapshot
        self._notice.expire()
        if any(
            getattr(before, part) != getattr(after, part)
            for part in ("proposals", "board", "survey", "settings")
        ):
            self.review.follow(scene)
            known, found = {one.id for one in self._train}, after.board.proposals
            new = (found.get(car.proposal) for car in after.train.cars if known and car.proposal not in known)
            self._train += filter(None, new)
            self._outdated = {one.id for one in self._revised()}
            self._list_files()
            self._diff.show(self.review.detail(self._number), str(self._number))
            self._draw_bars()

    def say(self, *cells: Span) -> None:
        self._notice.say(cells)

    # Moving.

    def _go(self, number: int, part: int | None = None) -> None:
        """With no part, to where the cursor was."""
        self._cursors[self._number] = self._diff.cursor or 0
        self._number, part = number, self._cursors.get(number, 0) if part is None else part
        self._diff.open(self.review.detail(number), str(number), None if number == OVERVIEW else part)
        if self._files.index != self._place + number:
            self._files.move_to(self._place + number)
        self._draw_bars()

    def _chosen(self) -> None:
        number, row = self._files.index - self._place, self._files.row
        if 0 <= number <= len(self.review.files):
            if number != self._number:
                self._go(number)
        elif row and not self._is_switching:
            self._runner.start(self._switch_to(row.item))

    async def _switch_to(self, one: Proposal) -> None:
        self._is_switching = True
        try:
            await self._read_again(self.review.scene.snapshot.board.proposals.get(one.id, one))
        finally:
            self._is_switching = False

    async def _next_change(self, step: int) -> None:
        """It goes round, since a review may begin anywhere in the train."""
        if self._train[1:]:
            await self._switch_to(self._train[(self._place + step) % len(self._train)])
        else:
            self.say(("There is no other change.", DIM))

    def _turn(self, step: int) -> None:
        if 0 <= (number := self._number + step) <= len(self.review.files):
            self._go(number, 0 if step > 0 else 2**40)

    def _next_file(self, step: int) -> None:
        if 0 <= (number := self._number + step) <= len(self.review.files):
            self._go(number)
        elif 0 <= self._place + step < len(self._train):
            self._runner.start(self._next_change(step))
        else:
            self.say((f"There is no {'later' if step > 0 else 'earlier'} file.", DIM))

    async def _jump(
        self, find: Callable[[reviews.Spot, int], reviews.Spot | None], step: int, what: str
    ) -> None:
        at = (self._number, self._diff.cursor or 0)
        found = await self._runner.work(partial(find, at, step))
        if found and found[0] == at[0] and max(found[1], 1) == at[1] and what == "critique":
            found = await self._runner.work(
                partial(find, found, step)
            )  # that is the one above the first line
        if found:
            self._go(*found)
        else:
            self.say(
                (what if " " in what else f"There is no {'later' if step > 0 else 'earlier'} {what}.", DIM)
            )

    async def _match(self, step: int) -> None:
        if not (sought := self.review.sought):
            raise Refused("Nothing has been searched for.", remedy="/ searches.")
        unsearched = " Folded binary and large files are not searched." * any(
            one.size for one in self.review.files
        )
        await self._jump(self.review.next_match, step, f"“{sought}” is not in the diff.{unsearched}")

    def _toggle_viewed(self) -> None:
        files, reading = self.review.files, self.review.reading
        if self._number != OVERVIEW:
            reading.toggle_viewed(one := files[self._number - 1])
            self._list_files()
            if not reading.marks.has_viewed(one):
                return
        order = (*range(self._number, len(files)), *range(self._number))
        if (index := next((n for n in order if not reading.marks.has_viewed(files[n])), None)) is None:
            self.say(("Every file has been viewed.", DIM))
        else:
            self._go(index + 1)

    async def _open(self) -> None:
        if self.focused is self._files:
            self.set_focus(self._diff)
        elif (number := self._number) == OVERVIEW:
            self._next_file(1)
        elif self.review.files[number - 1].fold:
            await self._runner.work(partial(self.review.toggle_fold, number), aside=True)
            self._go(number, 0)

    async def _read_again(self, change: Change, *, since_last: bool = False) -> None:
        old = self.review
        reading = await self._runner.work(
            partial(Reading, old.reading.fam, change, since_last=since_last), aside=True
        )
        reading.note_the_look()
        self.review = Review(reading, self._ui.scene or old.scene)
        self._read[reading.key] = reading.commit
        self._outdated.discard(reading.key)
        self._begin(int(since_last and bool(self.review.files)))
        old.reading.close()

    async def _toggle_since(self) -> None:
        if not (self.review.is_outdated or self.review.reading.earlier):
            raise Refused("You have read no earlier revision of it.")
        since_last = self.review.is_outdated or not self.review.reading.since_last
        await self._read_again(self.review.latest or self.review.change, since_last=since_last)

    # Acting.

    def _spot(self) -> Spot:
        if self._number == OVERVIEW:
            return Spot()
        page, cursor = self.review.page(self._number), self._diff.cursor
        under = page.patch.line(cursor - 1) if cursor else None
        return Spot(page.file.path, under if under and under.number else None)

    async def _act(self, name: str) -> None:
        state = self.review.scene.snapshot.train
        if name == "undo" or (name == "close" and self._train):
            for one in self._revised() if name == "close" else ():
                raise Refused(
                    f"“{one.summary}” has been revised since you read it, so nothing was done.",
                    remedy="i shows what changed." if one.id == self.review.reading.key else "Read it again.",
                )
            action = next(each for each in ACTIONS if each.name == name)
            await self._ui.perform(action, Selection(train=state if state.cars else None))
            is_over = name == "close" and bool(self._ui.scene and not self._ui.scene.snapshot.train.cars)
        else:
            self._dropped += [self.review.reading.key] * (name == DISMISS)
            is_over = await judging.act(self._ui, self.review, name, self._spot()) and not self._train
        self.follow()
        self._dropped = [
            one.id
            for each in self._dropped
            for one in self._train
            if one.id == each and not self._is_aboard(one)
        ]
        self._draw_bars()
        if is_over or (self.review.has_ended and not self._train):
            self.close()
            await self._runner.take_down(self)

    def _own_key(self, name: str, step: int) -> Coroutine[Any, Any, None] | None:
        ways: dict[str, Callable[[], Coroutine[Any, Any, None] | None]] = {
            "file": partial(self._next_file, step),
            "change": partial(self._next_change, step),
            "hunk": partial(self._jump, self.review.next_hunk, step, name),
            "critique": partial(self._jump, self.review.next_critique, step, name),
            "match": partial(self._match, step),
            "search": partial(self._searching, True),
            "viewed": self._toggle_viewed,
            "fold": self._open,
            "since": self._toggle_since,
            "list": partial(self._show_files, not self._files.display),
        }
        return ways.get(name, partial(self._act, name))()

    def _show_files(self, shown: bool) -> None:
        self.set_focus(self._diff)
        self._files.display = shown

    def _searching(self, is_on: bool) -> None:
        self._field.value = ""
        self._field.display, self._bars["footer"].display = is_on, not is_on
        self.set_focus(self._field if is_on else self._diff)

    async def press(self, key: str) -> bool:
        self._notice.display, name = False, "".join(self._ui.keymap.names(key)[:1])
        if self._field.display and key in ("enter", "escape"):
            self.review.seek(self._field.value if key == "enter" else "")
            self._diff.show(self.review.detail(self._number), str(self._number))
            self._searching(False)
            if self.review.sought:
                self._runner.start(self._match(1))
        elif self._field.display:
            await self._field.press(key)
        elif key in _OWN_KEYS and not (name and _OWN_KEYS[key][0] == "change"):
            if running := self._own_key(*_OWN_KEYS[key]):
                self._runner.start(running)
        elif name in ("back", "quit"):
            self.close()
        elif name in ("next_pane", "previous_pane", "left", "right"):
            to_files = name == "left" or (name != "right" and self.focused is self._diff)
            self._files.display |= to_files
            self.set_focus(self._files if to_files else self._diff)
        elif name == "help":
            self._runner.start(looking.review_help(self._ui))
        elif name in (*judging.NAMES, "undo"):
            self._runner.start(self._act(name))
        else:
            scroll(self._files if self.focused is self._files else self._diff, key)
        return True
