"""A proposal's diff, with each critique at the line that it cites."""

import re
from functools import lru_cache
from pathlib import Path

from famstore import git
from famstore.checks import commits
from famstore.fam.handles import Fam
from famstore.proposals.fold import Event, Proposal

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")


@lru_cache(maxsize=16)
def _diff(home: Path, base: str, commit: str) -> list[str]:
    return git.diff(home, base, commit, "--patch", "--no-prefix", timeout=10).split("\n")


def annotated(fam: Fam, proposal: Proposal) -> tuple[list[str | Event], list[Event]]:
    """The diff's lines, each followed by its critiques; and the critiques of other lines and other commits."""
    unplaced = [critique.event for critique in proposal.critiques]
    lines: list[str | Event] = []
    file, number = "", 0
    for text in _diff(commits.home(fam), proposal.revision.base, proposal.commit):
        if text.startswith("diff --git "):
            file, number = "", 0
            lines.append(text)
        elif match := _HUNK.match(text):
            number = int(match[1]) or -1  # a deleted file has no lines to cite
            lines.append(text)
        elif not number:
            file = text[4:].rstrip("\t") if text.startswith("+++ ") else file
            lines += [] if text.startswith(("index ", "--- ", "+++ ")) else [text]
        else:
            lines.append(text)
            if text[:1] in (" ", "+"):
                here = [e for e in unplaced if (e.commit, e.file, e.line) == (proposal.commit, file, number)]
                lines += here
                unplaced, number = [e for e in unplaced if e not in here], number + 1
    return lines, unplaced
