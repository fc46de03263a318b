import time

import pytest

from support.fams import Clock
from support.stories import put


@pytest.fixture
def clock():
    """An hour ago, since the real executable goes by the real time."""
    return Clock(time.time() - 3600)


@pytest.fixture(autouse=True)
def in_the_checkout(clean_environment, fam, repo, monkeypatch):
    put(repo / ".git/famtui-root", str(fam.root))
    monkeypatch.chdir(repo)
