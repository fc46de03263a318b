"""What an operator's action returns: a report of what it did, or a preview that waits for a yes.

The console and the CLI treat every action alike: show the preview, and call `proceed` to go on. That may
return another preview, if things changed in the meantime.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.text import count

if TYPE_CHECKING:
    from famstore.execution import UiCallbacks

T = TypeVar("T")


class Report(Struct, frozen=True):
    summary: str
    refused: tuple[str, ...] = ()
    """Why some of the targets were left alone."""
    undoable: bool = False
    data: Json = {}
    afterwards: "Callable[[UiCallbacks], Report] | None" = None
    """What follows from it and may take minutes. The front end runs it, and other actions need not wait."""

    def followed_by(self, later: "Report") -> "Report":
        summary = f"{self.summary} {later.summary}"
        return replace(self, summary=summary, data=self.data | later.data, afterwards=None)


class Preview(Struct, frozen=True):
    title: str
    verb: str
    lines: tuple[str, ...]
    proceed: Callable[..., "Report | Preview"]
    warnings: tuple[str, ...] = ()
    document: str = ""
    """Markdown that will be written."""
    options: tuple[str, ...] = ()
    """Extras to choose from. `proceed` takes the positions of those chosen, and `picked` otherwise."""
    picked: tuple[int, ...] = ()
    is_slow: bool = False
    """Going on may take minutes, and other actions need not wait for it."""
    message: str = ""
    """The commit's, if one is made."""
    reworded: "Callable[[str], Preview] | None" = None
    """Gives the same preview with the operator's own message."""
    refusal: str = ""
    """Why that message was just refused, if it was."""
    subject: str = ""
    """What is being decided on, which is shown whole."""
    other: tuple[str, Callable[[], "Report | Preview"]] | None = None
    """Another way to say yes, and its verb."""
    proceeds_on_no: bool = False
    """Then `other` is the only yes to its title. Enter and `--yes` take the safe way."""


Outcome = Report | Preview


def for_each(targets: Iterable[T], act: Callable[[T], str], verb: str, *, undoable: bool = True) -> Report:
    """Apply an action to each target. One refusal doesn't stop the rest, and if all refuse, so does this."""
    done, refusals = [], []
    for target in targets:
        try:
            done.append(act(target))
        except Refused as refusal:
            refusals.append(refusal)
    if not done:
        raise refusals[0] if refusals else Refused("Nothing is selected.")
    summary = done[0] if len(done) == 1 else f"{verb} {count(len(done), 'item')}."
    return Report(summary, tuple(refusal.cause for refusal in refusals), undoable, {"done": done})
