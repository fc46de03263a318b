"""The only code that starts a child process.

A `Job` says what to run. `executor.run` is for a short one, `supervisor.supervise` for a long one, and both
start it through `executor.start`.
"""

from famstore.execution.job import NO_UI, CarryOn, Finished, Job, Result, UiCallbacks, always, in_shell

__all__ = ["NO_UI", "CarryOn", "Finished", "Job", "Result", "UiCallbacks", "always", "in_shell"]
