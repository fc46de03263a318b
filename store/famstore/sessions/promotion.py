"""Where a session's minutes go in the repo. Another session's, of the same name, are never replaced."""

import itertools
from collections.abc import Iterator

from famstore import git
from famstore.checkouts.fastforward import Tip
from famstore.sessions.session import Session

FOLDER = "doc/collab/sessions"


def as_the_repo_spells(tip: Tip, folder: str) -> str:
    """Where the disk is blind to case, a file put in `doc/` is in the repo's `Doc/`, and git would not add it."""
    top, spelt = tip.checkout.top, ""
    if git.ask(top, "config", "--type=bool", "core.ignoreCase") != "true":
        return folder
    for name in folder.split("/"):
        there = git.fields(
            top, "ls-tree", "-z", "-d", "--name-only", tip.commit, *git.literal(*[spelt] * bool(spelt))
        )
        spelt = next((each for each in there if each.lower() == (spelt + name).lower()), spelt + name) + "/"
    return spelt[:-1]


def place(tip: Tip, session: Session, text: str) -> str:
    """`session.md`, or `session-2.md` and so on if that holds other minutes."""
    if session.promotion:
        return session.promotion.path
    folder = as_the_repo_spells(tip, f"{FOLDER}/{session.slug}")
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (f"{folder}/session{number}.md" for number in numbers)
    return next(
        path for path in paths if git.blob(tip.checkout.top, tip.commit, path) in (None, text.encode())
    )


def cautions(tip: Tip, session: Session, contents: dict[str, bytes]) -> Iterator[str]:
    """What is committed already under these names, or was passed over."""
    top, earlier = tip.checkout.top, session.promotion
    for path, data in contents.items():
        if not earlier and path.lower().startswith(f"{FOLDER}/{session.slug}/session-".lower()):
            yield f"The repo has other minutes of that name. Both are kept: these are {path.rpartition('/')[2]}."
        if (present := git.blob(top, tip.commit, path)) not in (None, data) and (
            not earlier or present != git.blob(top, earlier.commit, path)
        ):
            yield f"{path} was edited after it was committed. This replaces it, and the edit stays in history."
