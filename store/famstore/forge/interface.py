"""What famtui asks of a forge. The parts in which their REST APIs agree are written here, once."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, takewhile
from typing import Any, TypeVar
from urllib.parse import quote

from msgspec import Struct

from famstore.errors import NotFound, Refused
from famstore.forge import facts
from famstore.forge.client import Client
from famstore.forge.facts import Check, Comment, Issue, PullRequest
from famstore.text import listed, one_line

T = TypeVar("T")
WRITING = ("write", "admin", "owner")
_MOST_PULLS_SEARCHED, _MOST_UNLINKED_PAGES = 300, 40


class User(Struct):
    login: str


class Authored(Struct, kw_only=True):
    user: User | None = None
    body: str | None = None

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""


class _Named(Struct):
    name: str = ""
    full_name: str = ""


class _Issue(Authored):
    number: int
    title: str
    state: str
    pull_request: object = None
    repository: _Named | None = None
    repository_url: str = ""
    labels: list[_Named | str] | None = None

    @property
    def names(self) -> list[str]:
        return [(each if isinstance(each, str) else each.name).casefold() for each in self.labels or ()]


class _End(Struct):
    ref: str
    sha: str
    label: str | None = None


class _Pull(Authored):
    number: int
    html_url: str
    state: str
    title: str
    head: _End
    base: _End
    merged_at: str | None = None
    merge_commit_sha: str | None = None
    mergeable: bool | None = None

    def read(self) -> PullRequest:
        """Once a branch is deleted, Gitea has its name only in the label."""
        state = facts.MERGED if self.merged_at else facts.OPEN if self.state == "open" else facts.CLOSED
        branch = self.head.label or "" if self.head.ref.startswith("refs/") else self.head.ref
        said = self.title, self.body or "", self.author
        return PullRequest(
            self.number,
            self.html_url,
            state,
            *said,
            branch,
            self.head.sha,
            self.base.ref,
            self.merge_commit_sha or "",
            self.mergeable is False,
        )


class _Remark(Authored):
    id: int


class Status(Struct):
    context: str
    state: str = ""
    status: str = ""
    description: str | None = None
    target_url: str | None = None

    def read(self) -> Check:
        states = {"failure": facts.FAILING, "error": facts.FAILING, "pending": facts.PENDING}
        state = states.get(self.state or self.status, facts.PASSED)
        return Check(self.context, state, self.description or "", self.target_url or "")


class _Statuses(Struct):
    statuses: list[Status] | None = None


class _Permission(Struct):
    permission: str


class Forge(ABC):
    PAGE: tuple[str, int]
    BLOCKERS: str
    WITHOUT_LINKS: tuple[str, ...] = ()
    """The ends of the paths whose answers don't say that they have another page."""

    def __init__(self, client: Client, repo: str) -> None:
        self.client, self.repo, self._at = client, repo, f"repos/{repo}"

    def _pages(self, path: str, kind: type[T], what: str, **query: Any) -> Iterator[T]:
        pages = partial(self.client.pages, f"{self._at}/{path}", kind, what, **query, **dict([self.PAGE]))
        if not path.endswith(self.WITHOUT_LINKS):
            return pages()
        numbered = (next(pages(page=number)) for number in range(1, _MOST_UNLINKED_PAGES))
        return takewhile(lambda page: bool(getattr(page, "statuses", page)), numbered)

    def _all(self, path: str, kind: type[list[T]], what: str, **query: Any) -> Iterator[T]:
        return chain.from_iterable(self._pages(path, kind, what, **query))

    def _issue(self, one: _Issue) -> Issue:
        repo = one.repository.full_name if one.repository else "/".join(one.repository_url.split("/")[-2:])
        elsewhere = repo * (repo.lower() != self.repo.lower())
        return Issue(one.number, one.title, one.body or "", one.author, one.state == "open", elsewhere)

    def issue(self, number: int) -> Issue:
        if (
            one := self.client.get(f"{self._at}/issues/{number}", _Issue, f"read issue #{number}")
        ).pull_request:
            raise Refused(f"#{number} is a pull request.", remedy="Name an issue.")
        return self._issue(one)._replace(repo="")

    def _labels(self) -> list[str]:
        return [each.name for each in self._all("labels", list[_Named], f"read the labels of {self.repo}")]

    def issues_with(self, label: str) -> list[Issue]:
        """The open ones. Gitea answers with every issue for a label that it does not know, so each is checked."""
        labelled = self._all(
            "issues", list[_Issue], f"read the issues of {self.repo}", state="open", labels=label
        )
        found = [
            self._issue(one)._replace(repo="")
            for one in labelled
            if not one.pull_request and label.casefold() in one.names
        ]
        if not found and label.casefold() not in map(str.casefold, known := self._labels()):
            remedy = f"It has {one_line(listed(known, 12), 400)}." if known else ""
            raise Refused(f"{self.repo} has no label {one_line(label, 70)!r}.", remedy=remedy)
        return found

    def blockers(self, number: int) -> list[Issue]:
        found = self._all(f"issues/{number}/{self.BLOCKERS}", list[_Issue], f"read what blocks #{number}")
        try:
            return list(map(self._issue, found))
        except NotFound:  # the repo has dependencies turned off, or the server is older than they are
            return []

    def check_access(self) -> None:
        self.client.get(self._at, _Named, f"read {self.repo}")

    def pull(self, number: int) -> PullRequest:
        return self.client.get(f"{self._at}/pulls/{number}", _Pull, f"read pull request #{number}").read()

    def pull_from(self, branch: str) -> PullRequest | None:
        newest = self._all("pulls", list[_Pull], "list the pull requests", state="all")
        return next(
            (one for each in islice(newest, _MOST_PULLS_SEARCHED) if (one := each.read()).branch == branch),
            None,
        )

    def open_pull(self, branch: str, trunk: str, title: str, body: str) -> PullRequest:
        terms = {"head": branch, "base": trunk, "title": title, "body": body}
        return self.client.write("POST", f"{self._at}/pulls", terms, _Pull, "open a pull request").read()

    def edit_pull(self, number: int, title: str, body: str) -> None:
        terms = {"title": title, "body": body}
        self.client.write("PATCH", f"{self._at}/pulls/{number}", terms, _Pull, f"edit pull request #{number}")

    def comments(self, number: int) -> list[Comment]:
        """Reviews in their order, the comments on lines, and the conversation."""
        said = self._all(f"issues/{number}/comments", list[_Remark], "read the pull request's comments")
        return [
            *self._reviews(number),
            *(Comment(f"said {each.id}", each.author, each.body or "") for each in said),
        ]

    def checks(self, commit: str) -> list[Check]:
        pages = self._pages(f"commits/{commit}/status", _Statuses, "read CI's statuses")
        return [each.read() for page in pages for each in page.statuses or ()]

    def output_of(self, check: Check) -> str:
        """All that the forge has on a failure."""
        return check.summary

    @abstractmethod
    def _reviews(self, number: int) -> Iterator[Comment]:
        """Each, and its comments. Those that are still drafts are left out."""

    def can_write(self, login: str) -> bool | None:
        """None if the forge won't say."""
        path, what = (
            f"{self._at}/collaborators/{quote(login, safe='')}/permission",
            f"ask who can write to {self.repo}",
        )
        try:
            return bool(login) and self.client.get(path, _Permission, what).permission in WRITING
        except NotFound:  # a bot, or an account that has gone
            return False
