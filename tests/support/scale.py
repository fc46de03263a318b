"""The fault tests are quick and seeded. `make soak` sets this, and they run long."""

import os

SOAK = bool(os.environ.get("FAMTUI_SOAK"))


def scaled(quick, long):
    return long if SOAK else quick
