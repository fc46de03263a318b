"""Gitea, and Forgejo, which has the same API."""

from collections.abc import Iterator

from famstore.forge import facts
from famstore.forge.facts import Comment
from famstore.forge.interface import Authored, Forge, User

_VERDICTS = {"APPROVED": facts.APPROVED, "REQUEST_CHANGES": facts.OBJECTED, "COMMENT": ""}


class _Review(Authored):
    id: int
    state: str
    commit_id: str = ""
    comments_count: int = 0
    dismissed: bool = False


class _LineComment(Authored):
    id: int
    path: str
    position: int = 0
    """Its line in the new file."""
    original_position: int = 0
    """Or in the old one."""
    resolver: User | None = None


class Gitea(Forge):
    PAGE, BLOCKERS = ("limit", 50), "dependencies"

    def _reviews(self, number: int) -> Iterator[Comment]:
        """A line comment's own `commit_id` is the commit that wrote the line, so its review's is taken."""
        path, what = f"pulls/{number}/reviews", "read the pull request's reviews"
        for one in (each for each in self._all(path, list[_Review], what) if each.state in _VERDICTS):
            if not one.dismissed:
                yield Comment(f"review {one.id}", one.author, one.body or "", _VERDICTS[one.state], one.id)
            for each in (
                self._all(f"{path}/{one.id}/comments", list[_LineComment], what) if one.comments_count else ()
            ):
                place = each.path, each.position or each.original_position, not each.position
                if not each.resolver:
                    yield Comment(
                        f"line {each.id}", each.author, each.body or "", "", one.id, one.commit_id, *place
                    )

    def can_write(self, login: str) -> bool:
        """Only an admin may ask for another's permission. Those who can be assigned are those who can write."""
        writers = self._all("assignees", list[User], f"ask who can write to {self.repo}")
        return any(each.login == login for each in writers)
