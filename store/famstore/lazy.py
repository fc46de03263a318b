"""A property that is worked out once for each object, and never makes one thread wait for another."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Python 3.11's has one lock for a whole class, so objects that wait for each other deadlock."""

        def __init__(self, work_out: Callable[[Any], Any]) -> None:
            super().__init__(work_out)
            self.lock = nullcontext()
