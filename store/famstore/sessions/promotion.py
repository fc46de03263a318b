"""Where a session's minutes go in the repo. Another session's, of the same name, are never replaced."""

import itertools
from collections.abc import Iterator

from famstore import git
from famstore.checkouts.fastforward import Tip
from famstore.sessions.session import Session


def place(tip: Tip, session: Session, text: str) -> str:
    """`session.md`, or `session-2.md` and so on if that holds other minutes."""
    if session.promotion:
        return session.promotion.path
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (f"doc/collab/sessions/{session.slug}/session{number}.md" for number in numbers)
    return next(
        path for path in paths if git.blob(tip.checkout.top, tip.commit, path) in (None, text.encode())
    )


def cautions(tip: Tip, session: Session, contents: dict[str, bytes]) -> Iterator[str]:
    """What is committed already under these names, or was passed over."""
    top, earlier = tip.checkout.top, session.promotion
    for path, data in contents.items():
        if not earlier and path.startswith(f"doc/collab/sessions/{session.slug}/session-"):
            yield f"The repo has other minutes of that name. Both are kept: these are {path.rpartition('/')[2]}."
        if (present := git.blob(top, tip.commit, path)) not in (None, data) and (
            not earlier or present != git.blob(top, earlier.commit, path)
        ):
            yield f"{path} was edited after it was committed. This replaces it, and the edit stays in history."
