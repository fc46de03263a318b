"""GitHub, and GitHub Enterprise Server."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from famstore.errors import NotFound
from famstore.forge import facts
from famstore.forge.client import Forbidden, Unreachable
from famstore.forge.facts import Check, Comment
from famstore.forge.interface import Authored, Forge

HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_VERDICTS = {"APPROVED": facts.APPROVED, "CHANGES_REQUESTED": facts.OBJECTED, "COMMENTED": ""}
_CONCLUSIONS = dict.fromkeys(("success", "neutral", "skipped"), facts.PASSED) | {"failure": facts.FAILING}
_MOST_NOTES, _LOG_BYTES = 50, 200_000


class _Review(Authored):
    id: int
    state: str


class _LineComment(Authored):
    id: int
    path: str
    original_commit_id: str
    pull_request_review_id: int | None = None
    original_line: int | None = None
    side: str = ""


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _Run(Struct):
    id: int
    name: str
    output: _Output
    conclusion: str | None = None
    html_url: str | None = None

    def read(self) -> Check:
        state = _CONCLUSIONS.get(self.conclusion, facts.CANCELLED) if self.conclusion else facts.PENDING
        said = "\n".join(filter(None, [self.output.title, self.output.summary, self.output.text]))
        return Check(
            self.name, state, said or (self.conclusion or "").replace("_", " "), self.html_url or "", self.id
        )


class _Runs(Struct):
    check_runs: list[_Run]


class _Note(Struct):
    path: str
    start_line: int
    annotation_level: str | None = None
    message: str | None = None


class GitHub(Forge):
    PAGE, BLOCKERS = ("per_page", 100), "dependencies/blocked_by"

    def _reviews(self, number: int) -> Iterator[Comment]:
        reviews = list(self._all(f"pulls/{number}/reviews", list[_Review], "read the pull request's reviews"))
        drafts = {one.id for one in reviews if one.state == "PENDING"}
        for one in (one for one in reviews if one.state in _VERDICTS):
            yield Comment(f"review {one.id}", one.author, one.body or "", _VERDICTS[one.state], one.id)
        for each in self._all(
            f"pulls/{number}/comments", list[_LineComment], "read the pull request's comments"
        ):
            place = each.original_commit_id, each.path, each.original_line or 0, each.side == "LEFT"
            if (review := each.pull_request_review_id or 0) not in drafts:
                yield Comment(f"line {each.id}", each.author, each.body or "", "", review, *place)

    def checks(self, commit: str) -> list[Check]:
        """Statuses and check runs are two lists, and Actions reports to the second."""
        pages = self._pages(f"commits/{commit}/check-runs", _Runs, "read CI's check runs")
        return [*super().checks(commit), *(each.read() for page in pages for each in page.check_runs)]

    def output_of(self, check: Check) -> str:
        """An Actions job has its check run's id. Other apps' runs have no log here."""
        said = [check.summary]
        with suppress(NotFound, Forbidden):
            notes = self._all(
                f"check-runs/{check.run}/annotations", list[_Note], "read a check's annotations"
            )
            failures = (each for each in notes if each.annotation_level == "failure") if check.run else ()
            said += (f"{e.path}:{e.start_line}: {e.message or ''}" for e in islice(failures, _MOST_NOTES))
        with suppress(Unreachable):
            log = (
                self.client.end_of(f"{self._at}/actions/jobs/{check.run}/logs", _LOG_BYTES)
                if check.run
                else ""
            )
            log = re.sub(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", "", log)
            said.append(log.rpartition("##[error]")[0] or log)  # what follows is the runner's cleaning up
        return "\n".join(filter(None, said))
