"""Gitea, and Forgejo, which has the same API."""

import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from famstore.errors import NotFound
from famstore.forge import facts
from famstore.forge.client import Forbidden, Rejected
from famstore.forge.facts import Comment, PullRequest
from famstore.forge.interface import WRITING, Authored, Forge, User

_VERDICTS = {"APPROVED": facts.APPROVED, "REQUEST_CHANGES": facts.OBJECTED, "COMMENT": ""}
_CATCHES_UP_IN = (0.2, 0.5, 1, 2, 4)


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


class _Team(Struct):
    id: int
    permission: str
    units_map: dict[str, str] | None = None


class Gitea(Forge):
    PAGE, BLOCKERS = ("limit", 50), "dependencies"
    WITHOUT_LINKS = ("/status", "/dependencies")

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

    def can_write(self, login: str) -> bool | None:
        """Only an admin may ask for another's permission, and that may leave out what a team gives.

        Those who can be assigned can write, but for the members of an organisation's team that only reads.
        """
        with suppress(Forbidden):
            if super().can_write(login):
                return True
        what = f"ask who can write to {self.repo}"
        if not any(each.login == login for each in self._all("assignees", list[User], what)):
            return False
        try:
            teams = list(self._all("teams", list[_Team], what))
        except Rejected:  # its owner is no organisation
            return True
        except (Forbidden, NotFound):
            return None
        writing = [
            each for each in teams if (each.units_map or {}).get("repo.code", each.permission) in WRITING
        ]
        for team in writing if writing != teams else ():
            with suppress(Forbidden, NotFound):
                return bool(self.client.get(f"teams/{team.id}/members/{login}", User, what))
        return writing == teams or None

    def open_pull(self, branch: str, trunk: str, title: str, body: str) -> PullRequest:
        """It learns of a pushed branch in the background, and until then says that there is none."""
        for pause in _CATCHES_UP_IN:
            with suppress(NotFound):
                return super().open_pull(branch, trunk, title, body)
            time.sleep(pause)
        return super().open_pull(branch, trunk, title, body)
