"""An action, and all that it may ask of the console."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from famstore.checkouts.train import Train
from famstore.execution import UiCallbacks
from famstore.fam.handles import Fam, Operator
from famstore.index.sources import Document
from famstore.mail.message import NEW, Message
from famstore.oversight.actions.outcomes import Preview
from famstore.oversight.findings.items import actions_on
from famstore.oversight.snapshot.state import Unproposed
from famstore.pipeline import LOST, Stage
from famstore.pipeline.blockers import HOLDS
from famstore.proposals.fold import Proposal
from famstore.sessions.session import Session
from famstore.tasks.task import CLAIMED, Task
from famtui.console.content import Part, Selection, Span, Table
from famtui.console.keys import Keymap
from famtui.console.views.changes import Judged
from famtui.console.views.view import Listing, Scene, View

T = TypeVar("T")
ACT, LOOK, MOVE = GROUPS = ("Act", "Look", "Move")


class Ui(Protocol):
    operator: Operator
    keymap: Keymap
    open_fam: Callable[[Fam], Awaitable[None]]

    @property
    def scene(self) -> Scene | None: ...
    @property
    def listing(self) -> Listing: ...
    @property
    def read_only(self) -> bool: ...
    @property
    def callbacks(self) -> UiCallbacks: ...
    def offered(self) -> list["Action"]: ...
    async def perform(self, action: "Action", selection: Selection) -> None: ...

    def say(self, *cells: Span) -> None: ...
    def tell(self, text: str) -> None:
        """From any thread."""

    def copy(self, text: str) -> None: ...
    async def read(self, title: str, parts: Sequence[Part], closing_action: str) -> None: ...
    async def confirm(self, preview: Preview) -> Preview | None:
        """The preview as the operator left it, with their picks and their message. None for a no."""

    async def pick(
        self, table: Table, prompt: str, verb: str, loading: Awaitable[None] | None = None
    ) -> Any: ...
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
        """Whether it was submitted. Until then its text is kept, for it or for any form of that `draft`."""

    async def search(self) -> Document | None: ...

    def go(self, view: View, place: str | None = None, key: str | None = None, depth: int = 0) -> None: ...
    async def run_in_thread(self, step: Callable[[], T], *, aside: bool = False) -> T: ...
    async def run_unwaited(self, step: Callable[[], T]) -> tuple[T, bool]: ...
    def carry_on_with(self, action: Coroutine[Any, Any, None]) -> None: ...
    async def show_changes(self, *, unmark: bool) -> None: ...


def change_in(selection: Selection) -> Proposal | Train | Unproposed | None:
    """What Enter would open a review of."""
    item = selection.items[0] if len(selection.items) == 1 else None
    first = getattr(item, "unproposed", None) or (
        selection.targets[0] if item and selection.targets else None
    )
    if isinstance(first, Train):
        return first if first.cars else None
    return first if isinstance(first, Proposal | Unproposed) else None


def _is_on_its_way(target: object) -> bool:
    if isinstance(target, Task):
        return target.status != CLAIMED
    return isinstance(target, Proposal) or (isinstance(target, Message) and target.state == NEW)


Run = Callable[[Ui, Selection], Awaitable[None] | None]


class Action(Struct, frozen=True):
    name: str
    keys: tuple[str, ...]
    label: str
    help: str
    group: str
    does: Run | str | None = None
    """A function, or its module here and its name, which spares the first frame its imports.

    None for one that only moves about the screen, which is the screen's own business.
    """
    needs: str = ""
    """The selection that it needs, in words. Each item's type says whether it takes that item."""
    hinted: bool = False
    takes_any: bool = False

    @property
    def run(self) -> Run | None:
        return resolve_name(f"{__package__}.{self.does}") if isinstance(self.does, str) else self.does

    def narrowed(self, selection: Selection) -> Selection:
        takes_all = self.takes_any or not self.needs
        targets = [target for target in selection.targets if takes_all or self.name in actions_on(target)]
        is_to_land = (
            self.name == "close" and selection.train and not (targets and self._is_its_own(selection))
        )
        is_to_push = (
            self.name == "push"
            and selection.train
            and not any(isinstance(each, Session) for each in selection.targets)
        )
        return replace(selection, targets=[selection.train] if is_to_land or is_to_push else targets)

    def _is_its_own(self, selection: Selection) -> bool:
        """Whether the cursor is on a session, or on a change that merges by itself."""
        if selection.fixes is not None:
            return "close" in selection.fixes
        return not any(isinstance(item, Judged) and item.change.is_aboard for item in selection.items)

    def rank(self, selection: Selection) -> int:
        """In the footer, what mends the row comes first, and then landing and starting."""
        if self.name == "push" and selection.is_pushed is False:
            return 0
        is_first = self.name in (selection.fixes or ["release"]) or (
            self.name == "close" and selection.fixes is None
        )
        return (
            0
            if is_first
            else 1
            if self.name in ("close", "push", "night", "open")
            else 2
            if self.needs or self.name == "plan"
            else 3
        )

    def why_not(self, selection: Selection) -> str | None:
        is_lacking = self.needs and not self.narrowed(selection).targets
        if is_lacking and self.name == "close":
            return "Nothing is ready to land, and this is no session to close."
        return f"{self.label} needs {self.needs}." if is_lacking else None

    def is_hinted(self, selection: Selection) -> bool:
        """On a finding, the footer offers its fixes and not all that is possible."""
        if self.name == "open":
            return change_in(selection) is not None
        if self.name == "push" and "push" not in (selection.fixes or ()):
            return bool(selection.may_push and not selection.is_pushed and self.why_not(selection) is None)
        if self.name == "close" and selection.ready and selection.is_pushed is not None:
            return self._is_its_own(selection) and self.narrowed(selection).targets != [selection.train]
        if self.name == "close" and selection.ready:
            return self.narrowed(selection).targets == [selection.train] or "close" in (
                selection.fixes or ["close"]
            )
        if selection.fixes is not None and (self.needs or self.name in ("message", "new", "night")):
            return self.name in (*selection.fixes, "snooze", "mark")
        return self.hinted and self.why_not(selection) is None and not self._is_pointless(selection)

    def _is_pointless(self, selection: Selection) -> bool:
        """The key still answers, but the footer doesn't offer it."""
        if self.name == "release":
            is_lost = any(
                getattr(item, "stage", None) in (*LOST, Stage.NOT_PROPOSED) for item in selection.items
            )
            return not is_lost and all(_is_on_its_way(target) for target in selection.targets)
        if self.name == "close":
            return all(
                isinstance(item, Judged) and not item.change.lacks_only(*HOLDS) for item in selection.items
            )
        if self.name in ("allow", "evaluate"):
            return all(isinstance(item, Judged) and item.change.is_open for item in selection.items)
        return False

    def label_for(self, selection: Selection) -> str:
        if self.name == "open":
            return "Read"
        if (
            self.name == "close"
            and (train := selection.train)
            and self.narrowed(selection).targets == [train]
        ):
            return (
                f"Land {'all ' * (selection.ready > 1 and selection.is_all)}{selection.ready or ''}".strip()
            )
        if self.name == "close" and not selection.targets:
            return "Land or close"
        if selection.items and isinstance(first := selection.items[0], Judged) and first.change.is_aboard:
            return {"close": "Land", "dismiss": "Leave out"}.get(self.name, self.label)
        label = actions_on(selection.targets[0]).get(self.name) if selection.targets else None
        return label if isinstance(label, str) else self.label
