"""Which change of a pull request a comment, or a failed check, is about."""

import re
from collections.abc import Sequence
from pathlib import Path

from famstore import git
from famstore.errors import Refused
from famstore.forge.facts import Comment
from famstore.forge.record import Head, Part
from famstore.text import one_line

_A_FAULT = r"(?i)fail|error|panic|assert|exception|✗|✘|not ok|File \"|\w:\d+"
_MOST_PLACES = 20


def _touching(top: Path, parts: Sequence[Part]) -> dict[str, list[Part]]:
    found: dict[str, list[Part]] = {}
    for part in parts:
        for path in git.changed_paths(top, f"{part.commit}^", part.commit):
            found.setdefault(path, []).append(part)
    return found


def _blame(top: Path, path: str, line: int, *span: str) -> tuple[str, str]:
    """The commit that git names for a line, and the line. Both are empty if there is no such line."""
    try:
        said = git.run(
            top,
            "blame",
            "--porcelain",
            "--ignore-revs-file=",
            "--no-textconv",
            f"-L{line},{line}",
            *span,
            "--",
            path,
        )
    except Refused:
        return "", ""
    return said.split(" ", 1)[0], one_line(said.partition("\n\t")[2])


def of_line(top: Path, head: Head, comment: Comment) -> tuple[Part | None, str]:
    """And the line's text. A line that no change wrote goes to the one that changed the nearest line."""
    commit = comment.commit if any(each.commit == comment.commit for each in head.parts) else head.commit
    ids = [each.commit for each in head.parts]
    parts = head.parts[: ids.index(commit) + 1] if commit in ids and commit != head.commit else head.parts
    touching = _touching(top, parts).get(comment.path, [])
    by_commit, span = {each.commit: each for each in touching}, f"{head.base}..{commit}"
    if comment.is_on_a_removed_line:  # backwards, git names the last commit that still had the line
        by_commit = {git.run(top, "rev-parse", f"{each.commit}^"): each for each in touching}
    options = ("--reverse", span) if comment.is_on_a_removed_line else (span,)
    writer, text = _blame(top, comment.path, comment.line, *options) if comment.line else ("", "")
    if len(touching) == 1 or writer in by_commit:
        return by_commit.get(writer) or touching[0], text
    nearby = (comment.line + step * sign for step in range(1, 5) for sign in (1, -1)) if text else ()
    named = (_blame(top, comment.path, line, *options)[0] for line in nearby if line > 0)
    return next((by_commit[each] for each in named if each in by_commit), None), text


def named_in(top: Path, head: Head, text: str, among: Sequence[Part] | None = None) -> Part | None:
    """The one change whose files, or lines of them, the text names."""
    found = set[Part]()
    for path, parts in _touching(top, head.parts if among is None else among).items():
        places = re.findall(
            rf'(?<![\w.-]){re.escape(path)}(?![\w/-]|\.\w)(?:(?::|", line |\()(\d{{1,7}}))?', text
        )
        lines = [int(each) for each in dict.fromkeys(places) if each and parts[1:]][:_MOST_PLACES]
        writers = {_blame(top, path, line, f"{head.base}..{head.commit}")[0] for line in lines}
        found.update([each for each in parts if each.commit in writers] or parts * bool(places))
    return found.pop() if len(found) == 1 else None


def of_failure(top: Path, heads: Sequence[Head], head: Head, check: str, output: str) -> Part | None:
    """The only change; or the only one that is new since that check passed; or the one that its output names."""
    suspects = list(head.parts)
    for earlier in (each for each in reversed(heads) if check in each.passed and each is not head):
        is_all_there = {each.proposal for each in earlier.parts} <= {each.proposal for each in head.parts}
        if earlier.base == head.base and is_all_there:
            suspects = [each for each in suspects if (each.proposal, each.revision) not in earlier.changes]
            break
    if len(suspects) == 1:
        return suspects[0]
    lines = output.splitlines()
    faults = "\n".join(each for each in lines if len(lines) < 6 or re.search(_A_FAULT, each))
    return named_in(top, head, faults, suspects)
