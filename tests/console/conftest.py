import pytest

from famstore import sessions
from support.stories import claimed_task, stuck_message


@pytest.fixture
def stuck(ada, bo):
    """A message that bo's server reserved before it died."""
    return stuck_message(ada, bo, "Review the parser")


@pytest.fixture
def expired(ada, clock):
    """A task whose lease ada let run out an hour ago."""
    task = claimed_task(ada, text="Migrate the tables")
    clock.advance(3660)
    return task


@pytest.fixture
def auth(fam, ada, bo):
    """The folder of the session `auth`, which is ready to close."""
    sessions.start(ada, "auth", "ada,bo", "Longer tokens, or refresh tokens?")
    sessions.append(bo, "auth", "Use **refresh** tokens", kind="decision")
    sessions.append(ada, "auth", "Agreed, nothing is open.", kind="closeout")
    return fam.root / "sessions" / "auth"
