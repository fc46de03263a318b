"""What a front end can do for an action that takes a while."""

from collections.abc import Callable
from typing import NamedTuple

from famstore.disk.process import Finished

CarryOn = Callable[[int], bool]
"""Asked often while a command runs, with its pid. False ends it."""


def always(pid: int) -> bool:
    return True


class UiCallbacks(NamedTuple):
    carry_on: CarryOn = always
    lend_terminal: Callable[[str, Callable[[], Finished]], Finished] | None = None
    """Takes the reason, and what to call while the terminal is free."""


NO_UI = UiCallbacks()
