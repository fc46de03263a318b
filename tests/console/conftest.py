import pytest

from support.troubles import finished_session, lease, stuck_message


@pytest.fixture
def stuck(ada, bo):
    """A message that bo's server reserved before it died."""
    return stuck_message(ada, bo, "Review the parser")


@pytest.fixture
def expired(ada, clock):
    """A task whose lease ada let run out an hour ago."""
    task = lease(ada, "Migrate the tables")
    clock.advance(3660)
    return task


@pytest.fixture
def auth(fam, ada, bo):
    """The folder of the session `auth`, which is ready to close."""
    finished_session(ada, bo, "auth")
    return fam.root / "sessions" / "auth"
