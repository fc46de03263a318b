import time

import pytest


@pytest.fixture
def today(clock):
    """The fam's clock, set to the one that real processes read."""
    clock.now = float(int(time.time()))
    return clock
