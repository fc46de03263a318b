"""The stages from a plan to the trunk. A task that its agent has completed is at the stage of its change."""

from enum import StrEnum


class Stage(StrEnum):
    """Each value is the word in JSON. As text it is the word that every screen shows, which is mostly the same."""

    WAITING = "waiting"
    READY = "ready"
    IN_HAND = "in hand"
    NOT_PROPOSED = "not proposed"
    SENT_BACK = "sent back"
    IN_REVIEW = "in review"
    APPROVED = "approved"
    """It waits for its checks, for the train, or for a change that it needs."""
    LEFT_OUT = "left out"
    """It is held, and the operator has landed the train without it."""
    CAN_MERGE = "can merge"
    ON_THE_TRAIN = "on the train"
    HELD = "held"
    """It is on the train, and only the operator can let it land."""
    LANDED = "landed"
    DONE = "done"
    """A task that was completed with no change."""
    DROPPED = "dropped"
    WITHDRAWN = "withdrawn"
    CANCELLED = "cancelled"
    MISSING = "missing"

    def __str__(self) -> str:
        return {"ready": "next up", "on the train": "ready to land", "can merge": "can land"}.get(
            self, self.value
        )

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)


ABOARD = (Stage.ON_THE_TRAIN, Stage.HELD)
ARRIVED = (*ABOARD, Stage.LANDED, Stage.DONE)
"""Later tasks can build on it."""
FINISHED = (Stage.CAN_MERGE, Stage.ON_THE_TRAIN, Stage.LANDED, Stage.DONE)
"""It can land, or has. This is what "done" means wherever tasks are counted."""
LOST = (Stage.DROPPED, Stage.WITHDRAWN, Stage.CANCELLED, Stage.MISSING)
"""It will never arrive."""
