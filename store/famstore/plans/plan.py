"""A plan as it is read, whatever its form."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from hashlib import sha256
from typing import NamedTuple

from famstore.errors import Refused
from famstore.plans.record import Part

TO_DRAFT = "`famtui plan draft FILE` has an agent turn any file into a plan."
Labels = tuple[str, ...]
PREVIOUS, FIRST = "^", "^^"
"""In place of a label: the item above, and the first of all."""


class State(Enum):
    OPEN = auto()
    DONE = auto()
    OPTIONAL = auto()
    """It is skipped, and what waits for it need not."""
    DEFERRED = auto()
    """It is left out, with what waits for it."""


@dataclass(eq=False)
class Item:
    line: int
    title: str
    heading: str = ""
    description: str = ""
    label: str = ""
    state: State = State.OPEN
    is_side_by_side: bool = False
    owner: str = ""
    priority: int = 0
    named: list[tuple[str, str]] = field(default_factory=list)
    """What the file says that it waits for: ranges of labels, from the first to the last."""
    mentioned: list[tuple[str, str]] = field(default_factory=list)
    """The same, from its prose, where a label that no item has may be something else."""
    blocks: list[tuple[str, str]] = field(default_factory=list)
    """Those that the file says wait for it."""
    unread: list[str] = field(default_factory=list)
    """Words that look like an order, and name no item."""
    after: Labels = ()
    """The tasks that those are. Its change needs theirs."""
    follows: Labels = ()
    """The tasks that the form's own order puts before it."""
    parent: "Item | None" = None
    scope: int = 0
    """Numbering may start again in each."""
    phase: int = 0
    opening: str = ""
    """Its first line, if its title runs on."""
    must_fail: bool = False
    """It only writes tests, which fail until a later item is done."""
    parts: tuple[Part, ...] = ()
    """The items that were joined to make it."""
    was: str = ""
    """The id of the task that they were joined in before, if that has been started."""

    @property
    def text(self) -> str:
        return f"{self.title}\n\n{self.description}".strip()

    def lineage(self) -> Iterator["Item"]:
        item: Item | None = self
        while item:
            yield item
            item = item.parent


def gist(text: str) -> str:
    """The same however it is wrapped, capitalised, stressed or ended."""
    return " ".join(filter(None, (word.strip("*_`.,;:!") for word in text.lower().split())))


def digest(text: str) -> str:
    return sha256(gist(text).encode(errors="replace")).hexdigest()[:20]


class LeftOut(NamedTuple):
    line: int
    text: str


@dataclass
class Reading:
    """What a form's reader gives."""

    form: str
    items: list[Item]
    steps: list[list[Item]] = field(default_factory=list)
    """The form's own order, if it has one. The items of a step run side by side."""
    title: str = ""
    context: str = ""
    left_out: list[LeftOut] = field(default_factory=list)
    is_a_tracker: bool = False
    """Its items may wait for ones that are kept elsewhere."""


@dataclass
class Plan:
    form: str
    title: str
    context: str
    """All that the file says outside its items."""
    tasks: list[Item]
    ticked: list[Item]
    optional: list[Item]
    left_out: list[LeftOut]
    joined: dict[str, Labels]
    """By a task's label, the items that it is made of."""
    unread: list[LeftOut]


def refusal(line: int, cause: str, remedy: str = TO_DRAFT) -> Refused:
    return Refused(f"line {line}: {cause}", remedy=remedy)
