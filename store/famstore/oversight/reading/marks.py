"""Which commits of a change the operator has looked at, and which files they have marked as viewed.

These are the person's and not the fam's, so they are kept in the user's state folder.
"""

from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from famstore.diffs.comparison import File
from famstore.disk import codec, files
from famstore.errors import Refused
from famstore.fam.handles import Fam
from famstore.oversight.dismissals import digest

_MOST_LOOKS = 20


class Marks(Struct):
    looks: list[tuple[str, str]] = []
    """Each one's base and commit, oldest first."""
    viewed: set[str] = set()
    named: str = ""
    """The last commit that they were shown, if only by its name."""

    def look_at(self, base: str, commit: str) -> None:
        self.named = commit
        self.looks = [*(each for each in self.looks if each[1] != commit), (base, commit)][-_MOST_LOOKS:]

    def look_before(self, commit: str) -> tuple[str, str] | None:
        return next((each for each in reversed(self.looks) if each[1] != commit), None)

    def has_viewed(self, one: File) -> bool:
        """A mark lasts through revisions that leave its diff alone."""
        return _mark(one) in self.viewed

    def toggle(self, one: File) -> None:
        self.viewed ^= {_mark(one)}


def _mark(one: File) -> str:
    return f"{digest(one.path, one.modes[1])}-{'-'.join(one.objects)}"


def _path(fam: Fam, key: str) -> Path:
    from platformdirs import user_state_path

    return user_state_path("famtui") / "reviews" / digest(str(fam.root)) / f"{digest(key)}.json"


def load(fam: Fam, key: str) -> Marks:
    with suppress(Refused):
        return codec.shaped(codec.decode_object(files.read(_path(fam, key)) or b"{}"), Marks)
    return Marks()


def save(fam: Fam, key: str, marks: Marks) -> None:
    with suppress(Refused):
        path = _path(fam, key)
        files.write(path.parent, path, codec.encode(marks), sync=False)
