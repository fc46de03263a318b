"""The review screen: the files beside the diff, and the keys that move through them and give a verdict."""

import time
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from textual.app import ComposeResult
from textual.containers import Container

from famstore.checkouts.train import Train
from famstore.errors import Refused
from famstore.oversight.actions.verdicts import Spot
from famstore.oversight.reading.reading import Reading
from famstore.proposals.fold import Proposal
from famtui.console.actions import judging, looking
from famtui.console.actions.ui import Ui
from famtui.console.content import Detail, Span, line
from famtui.console.dialogs.dialog import Dialog
from famtui.console.keys import IN_A_REVIEW
from famtui.console.runner import Runner
from famtui.console.tones import DIM
from famtui.console.views import review as reviews
from famtui.console.views.review import OVERVIEW, Review
from famtui.console.widgets.bar import Bar, Piece, hint
from famtui.console.widgets.document import Document
from famtui.console.widgets.field import Field
from famtui.console.widgets.pages import Pages
from famtui.console.widgets.rowlist import RowList
from famtui.console.widgets.scrolling import scroll

_OWN_KEYS = {
    key: (name, -1 if n else 1) for name, (keys, _) in IN_A_REVIEW.items() for n, key in enumerate(keys)
}
_NOTICE_LASTS = 10


class Reviewer(Dialog):
    AUTO_FOCUS = "#diff"

    def __init__(self, ui: Ui, runner: Runner, review: Review) -> None:
        super().__init__("Review", ())
        self.review, self._ui, self._runner = review, ui, runner
        self._files, self._diff = RowList("files", "pane", self._chosen), Pages("diff", "pane", self._turn)
        self._bars = {name: Bar(name) for name in ("header", "banner", "footer")}
        self._field = Field("filter", "Search the diff. Enter finds it, Esc cancels.")
        self._notice, self._notice_until = Document("notice"), 0.0
        self._notice.can_focus = False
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
        longest = max((len(one.path) for one in self.review.files), default=0)
        self._files.styles.width = width = min(max(longest + 18, 28), max(self.app.size.width * 3 // 10, 28))
        self._files.show(self.review.table(width), 0)

    def _draw_bars(self) -> None:
        review, keymap = self.review, self._ui.keymap
        title, standing = review.header()
        self._bars["header"].show([Piece(title)], right=[Piece(standing)])
        self._bars["banner"].show([Piece(banner := review.banner())])
        self._bars["banner"].display = bool(banner)
        verdicts = [] if self._ui.read_only else judging.offered(review)
        hints = [hint("c", "Comment")] * bool(verdicts) + [
            hint(keymap.key(name), label) for name, label in verdicts
        ]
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
        self._notice.display &= time.monotonic() < self._notice_until
        if any(
            getattr(before, part) != getattr(after, part)
            for part in ("proposals", "board", "survey", "settings")
        ):
            self.review.follow(scene)
            self._list_files()
            self._diff.show(self.review.detail(self._number), str(self._number))
            self._draw_bars()

    def say(self, *cells: Span) -> None:
        self._notice.show(Detail(parts=[(line(*cells),)]))
        self._notice.display, self._notice_until = bool(cells), time.monotonic() + _NOTICE_LASTS
        self._notice.refresh(layout=True)

    # Moving.

    def _go(self, number: int, part: int | None = None) -> None:
        """With no part, to where the cursor was."""
        self._cursors[self._number] = self._diff.cursor or 0
        self._number, part = number, self._cursors.get(number, 0) if part is None else part
        self._diff.open(self.review.detail(number), str(number), None if number == OVERVIEW else part)
        if self._files.index != number:
            self._files.move_to(number)
        self._draw_bars()

    def _chosen(self) -> None:
        if self._files.index != self._number:
            self._go(self._files.index)

    def _turn(self, step: int) -> None:
        if 0 <= (number := self._number + step) <= len(self.review.files):
            self._go(number, 0 if step > 0 else 2**40)

    def _next_file(self, step: int) -> None:
        if 0 <= (number := self._number + step) <= len(self.review.files):
            self._go(number)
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

    async def _read_again(self, *, since_last: bool) -> None:
        old = self.review
        reading = await self._runner.work(
            partial(Reading, old.reading.fam, old.latest or old.change, since_last=since_last), aside=True
        )
        reading.note_the_look()
        self.review = Review(reading, self._ui.scene or old.scene)
        self._begin(int(since_last and bool(self.review.files)))
        old.reading.close()

    async def _toggle_since(self) -> None:
        if not (self.review.is_outdated or self.review.reading.earlier):
            raise Refused("You have read no earlier revision of it.")
        await self._read_again(since_last=self.review.is_outdated or not self.review.reading.since_last)

    # Acting.

    def _spot(self) -> Spot:
        if self._number == OVERVIEW:
            return Spot()
        page, cursor = self.review.page(self._number), self._diff.cursor
        under = page.patch.line(cursor - 1) if cursor else None
        return Spot(page.file.path, under if under and under.number else None)

    async def _act(self, name: str) -> None:
        review = self.review
        is_over = await judging.act(self._ui, review, name, self._spot())
        self.follow()
        if is_over or review.has_ended:
            self.close()
            await self._runner.take_down(self)
        elif isinstance(review.change, Train | Proposal) and review.is_outdated and name == "dismiss":
            await self._read_again(since_last=False)

    def _own_key(self, name: str, step: int) -> Coroutine[Any, Any, None] | None:
        ways: dict[str, Callable[[], Coroutine[Any, Any, None] | None]] = {
            "file": partial(self._next_file, step),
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
        self._notice.display, name = False, self._ui.keymap.actions.get(key, "")
        if self._field.display and key in ("enter", "escape"):
            self.review.seek(self._field.value if key == "enter" else "")
            self._diff.show(self.review.detail(self._number), str(self._number))
            self._searching(False)
            if self.review.sought:
                self._runner.start(self._match(1))
        elif self._field.display:
            await self._field.press(key)
        elif key in _OWN_KEYS:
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
        elif name in judging.NAMES:
            self._runner.start(self._act(name))
        else:
            scroll(self._files if self.focused is self._files else self._diff, key)
        return True
