"""The main screen: a `Browser` whose keys run actions. It is the `Ui` that they talk to."""

import threading
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace
from textual import events

from famstore.checkouts.train import Train
from famstore.errors import Refused
from famstore.execution import UiCallbacks
from famstore.fam.handles import Fam, Operator
from famstore.fam.journal import Event
from famstore.index.sources import Document as Hit
from famstore.oversight.actions.outcomes import Preview
from famstore.oversight.findings.lookup import FINDERS
from famstore.oversight.snapshot.state import Unproposed
from famstore.team.changes import Work
from famtui.console import chrome, theme
from famtui.console.actions import navigation
from famtui.console.actions.table import ACTIONS
from famtui.console.actions.ui import ACT, Action, change_in
from famtui.console.browser import Browser
from famtui.console.content import Part, Selection, Span, Table
from famtui.console.dialogs.dialog import EDIT, OTHER, Confirm, Reader
from famtui.console.runner import Runner
from famtui.console.tones import DIM
from famtui.console.views.catalogue import HOME, address_of
from famtui.console.views.view import Scene
from famtui.console.widgets.document import Document
from famtui.console.widgets.rowlist import RowList
from famtui.console.widgets.scrolling import scroll

if TYPE_CHECKING:
    from famstore.oversight.reading.reading import Change
    from famtui.console.reviewer import Reviewer

T = TypeVar("T")
_REACTION = 0.4  # a key this soon after a row vanished was meant for that row


class MainScreen(Browser):
    def __init__(
        self,
        operator: Operator,
        runner: Runner,
        open_fam: Callable[[Fam], Awaitable[None]],
        use_theme: Callable[[str], None],
        *,
        read_only: bool,
    ) -> None:
        super().__init__(operator.fam, use_theme)
        self.operator = operator
        self._runner, self._read_only = runner, read_only
        self.open_fam, self.carry_on_with = open_fam, runner.start
        self.run_in_thread, self.run_unwaited = runner.work, runner.work_unwaited
        self._drafts: dict[tuple[str, ...], dict[str, str]] = {}
        self._reviewer: Reviewer | None = None
        self._courier: threading.Thread | None = None
        self._has_closed = threading.Event()

    def _tick(self) -> None:
        """The forge is followed only once the operator has pushed."""
        super()._tick()
        if (
            not self._courier
            and (scene := self.scene)
            and scene.snapshot.pull.is_followed(scene.now)
            and not self.read_only
        ):
            self._courier = threading.Thread(target=self._follow_the_forge, name="forge", daemon=True)
            self._courier.start()

    def _follow_the_forge(self) -> None:
        from famstore.oversight.courier import Courier

        Courier(self.operator, self._has_closed).run()

    def stop_reading(self) -> None:
        self._has_closed.set()
        super().stop_reading()

    @property
    def read_only(self) -> bool:
        return self._read_only or bool(self.frame and self.frame.scene.snapshot.read_only)

    async def press(self, key: str) -> bool:
        self.notice.until = min(self.notice.until, time.monotonic() + 1.5)
        if self.focused is self.filter:
            if key in ("enter", "escape", "tab"):
                self._filter_changed("" if key == "escape" else self.filter.value)
                self.focus_on(self.rows)
            elif not (key in ("up", "down") and scroll(self.rows, key)):
                await self.filter.press(key)
        elif key.startswith(chrome.STOP):
            self.go_to_stop(int(key.removeprefix(chrome.STOP)))
        elif names := self.keymap.names(key):
            selection, actions = self.selection(), [each for each in ACTIONS if each.name in names]
            self._runner.start(
                self.perform(next((a for a in actions if not a.why_not(selection)), actions[0]), selection)
            )
        elif not (isinstance(self.focused, RowList | Document) and scroll(self.focused, key)):
            return False
        return True

    def offered(self) -> list[Action]:
        return [action for action in ACTIONS if not (self.read_only and action.group == ACT)]

    async def perform(self, action: Action, selection: Selection) -> None:
        if action not in self.offered():
            raise Refused((self.scene and self.scene.snapshot.read_only) or "The console is read-only.")
        if reason := action.why_not(selection):
            raise Refused(reason)
        aimed = action.group == ACT and action.needs and not (self.active.marks or self._reviewer)
        if aimed and time.monotonic() - self.active.displaced_at < _REACTION:
            self.active.displaced_at = 0
            raise Refused("What was selected went away just now, so nothing was done.")
        if running := action.run(self, action.narrowed(selection)) if action.run else self._move(action.name):
            await running

    def _move(self, name: str) -> Awaitable[None] | None:
        moves: dict[str, Callable[[], Awaitable[None] | None]] = {
            "open": self._open_row,
            "back": self.back,
            "mark": self.active.toggle_mark,
            "filter": self.start_filter,
            "next_pane": partial(self.cycle_focus, 1),
            "previous_pane": partial(self.cycle_focus, -1),
            "left": partial(self.cycle_focus, -1, wrap=False),
            "right": partial(self.cycle_focus, 1, wrap=False),
            "next_place": partial(self.step_place, 1),
            "previous_place": partial(self.step_place, -1),
            "theme": partial(theme.switch, self.app),
            "quit": self.app.exit,
        }
        return moves[name]()

    async def _open_row(self) -> None:
        item, in_list = self.active.row and self.active.row.item, self.focused is self.active
        if self.focused is self.places:
            self.focus_on(self.rows)
        elif in_list and self.scene and (change := change_in(self.selection())):
            await self._review(change, self.scene)
        elif in_list and self.listing.view is HOME and (address := address_of(item)):
            self.go(*address)
        elif (
            in_list
            and (inner := self.listing.view.inner)
            and not self.listing.inside
            and (name := inner.of(item))
        ):
            self.go_inside(name)
        elif in_list and isinstance(item, Event) and item.kind in FINDERS:
            await navigation.jump(self, item.kind, item.id, item.whose)
        elif self.active.row:
            self.zoom(True)
            self.focus_on(self.detail)

    async def _review(self, change: "Change | Train", scene: Scene) -> None:
        from famstore.oversight.reading.reading import Reading
        from famtui.console.reviewer import Reviewer
        from famtui.console.views.review import Review

        state, found = scene.snapshot.train, scene.snapshot.board.proposals
        aboard = [found[car.proposal] for car in state.cars if car.proposal in found]
        if isinstance(change, Train):
            if not aboard:
                raise Refused("The train has just changed.")
            change = aboard[0]
        is_aboard = any(one.id == getattr(change, "id", "") for one in aboard)
        reading = await self.run_in_thread(partial(Reading, self.operator.fam, change), aside=True)
        reading.note_the_look()
        self._reviewer = reviewer = Reviewer(self, self._runner, Review(reading, scene), aboard * is_aboard)
        try:
            await self._runner.ask(reviewer)
        finally:
            self._reviewer = None
            reviewer.review.reading.close()

    # What actions ask for.

    def say(self, *cells: Span) -> None:
        self.notice.say(cells)
        if self._reviewer:
            self._reviewer.say(*cells)

    def tell(self, text: str) -> None:
        self.post_message(events.Callback(partial(self.say, (text, DIM))))

    def copy(self, text: str) -> None:
        self.app.copy_to_clipboard(text)

    async def read(self, title: str, parts: Sequence[Part], closing_action: str) -> None:
        await self._runner.ask(Reader(title, parts, closing_key=self.keymap.key(closing_action)))

    async def confirm(self, preview: Preview) -> Preview | None:
        while answer := await self._runner.ask(dialog := Confirm(preview)):
            preview = replace(preview, picked=tuple(sorted(dialog.picked)))
            if answer == OTHER and preview.other:
                return replace(preview, proceed=preview.other[1])
            if answer != EDIT:
                return preview
            preview = await self._reworded(preview)
        return None

    async def _reworded(self, preview: Preview) -> Preview:
        async def submit(text: str) -> None:
            nonlocal preview
            assert preview.reworded
            preview = replace(
                await self.run_in_thread(partial(preview.reworded, text)), picked=preview.picked
            )

        await self.fill_in("Commit message", "Keep", {"Text": preview.message}, preview.refusal, submit)
        return preview

    @property
    def callbacks(self) -> UiCallbacks:
        return UiCallbacks(
            lambda pid: self.is_running, None if self.app.is_headless else self._runner.lend_terminal
        )

    async def pick(self, table: Table, prompt: str, verb: str, loading: Awaitable[None] | None = None) -> Any:
        from famtui.console.dialogs.picker import Picker

        return await self._runner.ask(Picker(table, self.operator.fam.clock(), prompt, verb, loading))

    async def search(self) -> Hit | None:
        from famtui.console.dialogs.searching import Searcher

        hit: Hit | None = await self._runner.ask(Searcher(self.operator.fam))
        return hit

    async def fill_in(
        self,
        title: str,
        verb: str,
        values: dict[str, str],
        note: str,
        submit: Callable[..., Awaitable[object]],
        draft: str = "",
        hints: Mapping[str, str] | None = None,
    ) -> bool:
        from famstore.oversight.actions import composing
        from famtui.console.dialogs.form import Form

        names = await self.run_in_thread(partial(composing.addresses, self.operator.fam))
        context, error = (draft,) if draft else (title, note, *values.values()), ""
        values = self._drafts.setdefault(context, values)
        while await self._runner.ask(Form(title, verb, values, names, note, error, hints)):
            try:
                await submit(*values.values())
            except Refused as refusal:
                error = str(refusal)
            else:
                del self._drafts[context]
                return True
        return False

    async def show_changes(self, *, unmark: bool) -> None:
        is_gits = any(isinstance(target, Work | Unproposed) for target in self.selection().targets)
        if unmark:
            self.active.marks.clear()
        if is_gits:  # only git can say that the row has gone
            await self.surveyed()
        else:
            self._frames.snapshots.survey_again()  # the action may have moved the operator's branch
        await self.caught_up(fresh=True)
        self.active.displaced_at = 0  # the operator expects the row to go

    def draw_bars(self, stale_because: str) -> None:
        chrome.draw(self, self, self.selection(), stale_because)
        if self._reviewer:
            self._reviewer.follow()
