"""What a front end can do for an action that takes a while."""

from collections.abc import Callable
from typing import NamedTuple

from famstore.disk.process import Finished

CarryOn = Callable[[int], bool]
"""Asked often while a command runs, with its pid. False ends it."""


def always(pid: int) -> bool:
    return True


class Attendance(NamedTuple):
    carry_on: CarryOn = always
    lend_terminal: Callable[[Callable[[], Finished]], Finished] | None = None
    """Calls its argument while the terminal is free for a prompt."""


NOBODY = Attendance()
