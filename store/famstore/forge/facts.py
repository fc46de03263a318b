"""What a forge says, in terms that hold for each of them."""

from typing import NamedTuple

from msgspec import Struct

OPEN, MERGED, CLOSED = "open", "merged", "closed"
PASSED, FAILING, PENDING, NO_CHECKS = "passed", "failing", "pending", "none"
CANCELLED = "cancelled"
"""Of one check: it did not pass, and that says nothing of the code."""
APPROVED, OBJECTED = "approved", "changes requested"


class Issue(NamedTuple):
    number: int
    title: str
    body: str
    author: str
    is_open: bool
    repo: str = ""
    """Its owner and name, if it is another repo's."""


class PullRequest(NamedTuple):
    number: int
    url: str
    state: str
    title: str
    body: str
    author: str
    branch: str
    head: str
    trunk: str
    merge_commit: str
    may_conflict: bool


class Comment(NamedTuple):
    key: str
    """No other comment or review of the pull request has it."""
    author: str
    text: str
    verdict: str = ""
    """A review's."""
    review: int = 0
    """The one that it is, or is a part of."""
    commit: str = ""
    path: str = ""
    line: int = 0
    is_on_a_removed_line: bool = False


class Check(Struct, frozen=True):
    name: str
    state: str
    summary: str = ""
    url: str = ""
    run: int = 0
    """Its id, if the forge has more of its output."""
