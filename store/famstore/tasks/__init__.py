"""The task queue. A claim is a lease: it must be renewed, or the task goes back to the queue."""

import os

from famstore.tasks.queue import abandon, claim, complete, heartbeat, post, sweep
from famstore.tasks.task import Task, find, leases

__all__ = ["Task", "abandon", "claim", "complete", "find", "heartbeat", "leases", "post", "sweep"]

if "FAMTUI_DOOR" in os.environ:
    from famstore.sandbox.api_client import pass_out

    pass_out(globals())
