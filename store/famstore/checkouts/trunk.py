"""The commit that work builds on: the operator's branch, or the forge's copy of it where that has more.

famtui moves their branch only when they say so, so it only notes the commit that it fetched.
"""

from pathlib import Path

from famstore import git
from famstore.checkouts.train import PINS

FETCHED = f"{PINS}/trunk"


def head_of(top: Path, branch: str) -> str | None:
    """None if there is no such branch."""
    names = (f"refs/heads/{branch}", f"{FETCHED}/{branch}")
    own, fetched = map(git.refs(top, *names).get, names) if branch else (None, None)
    if not own or not fetched or git.is_ancestor(top, fetched, own):
        return own
    # If the forge's branch has been rewritten since, what was fetched is nobody's trunk.
    is_still_there = git.run(top, "for-each-ref", f"--contains={fetched}", f"refs/remotes/**/{branch}")
    return fetched if is_still_there else own


def of(top: Path, *preferred: str) -> tuple[str, str]:
    """The name and commit of the first of these branches that there is, or else of what is checked out."""
    for name in preferred:
        if head := head_of(top, name):
            return name, head
    name = git.branch(top) or ""
    return name, head_of(top, name) or git.head(top)


def follow(top: Path, branch: str, fetched: str) -> None:
    git.run(top, "update-ref", f"{FETCHED}/{branch}", fetched)
