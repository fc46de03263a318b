"""The errors that callers see. Each names its cause and carries the next step."""


class Refused(Exception):
    """An operation did not happen, and changed nothing."""

    def __init__(self, cause: str, *, remedy: str = "") -> None:
        super().__init__((cause + ("" if cause.endswith("\n") else " ") + remedy).strip())
        self.cause = cause
        self.remedy = remedy


class NotFound(Refused):
    """No record has that id or name."""


class Damaged(Refused):
    """Bytes in the store are not the record that they should be."""


class DiskFault(Refused):
    """The filesystem refused a read or a write."""


class Interrupted(Refused):
    """The caller ended a command before it had finished."""

    def __init__(self) -> None:
        super().__init__("The run was interrupted, so it proves nothing.", remedy="Run it again.")


class MessageRefused(Refused):
    """The repo's commit-msg hook refused a commit's message."""
