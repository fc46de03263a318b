"""The record of which work famtui has set an agent's worktree to. It is in that worktree's own git dir."""

from msgspec import Struct

from famstore.disk import codec, files
from famstore.fam import repo
from famstore.fam.records import Time

MARKED = "your change"
"""The name of the change's side in conflict markers."""


class Placement(Struct, frozen=True, omit_defaults=True, kw_only=True):
    subject: str = ""
    """The id of the task that the work there is for; or of its proposal, if it has no task."""
    revising: str = ""
    """The commit of the proposal that is being revised there."""
    start: str = ""
    """The commit that the work starts from."""
    trunk: str = ""
    at: Time = 0
    conflicts: tuple[str, ...] = ()
    """The files that were left with markers."""
    kept: tuple[str, ...] = ()
    """Commits whose content is safe elsewhere, so that finding it here is not finding new work."""
    is_passing: bool = False
    """It is in the middle of a move, or is lent to a review."""
    needs_set_up: bool = False
    made_by_set_up: dict[str, str] = {}
    """The stamp of each file that the set-up command left for git to see."""


def read(own: repo.Checkout) -> Placement:
    return codec.load(own.git_dir / repo.PLACEMENT_FILE, Placement) or Placement()


def write(own: repo.Checkout, placed: Placement) -> None:
    files.write(own.git_dir, own.git_dir / repo.PLACEMENT_FILE, codec.encode(placed))
