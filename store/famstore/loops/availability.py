"""Whether an agent's loop can be counted on to act. The dispatcher and the findings judge alike by this."""

from famstore.loops import by_hand, status
from famstore.loops.by_hand import ByHand
from famstore.loops.status import LoopView

UP, TROUBLED, DOWN = "up", "troubled", "down"


def of(loop: LoopView | None, opened: ByHand | None) -> str:
    if not loop or not loop.alive or loop.paused or loop.is_stopping or by_hand.is_open(opened):
        return DOWN
    return TROUBLED if loop.status.state in (status.BACKING_OFF, status.QUOTA, status.OVER_BUDGET) else UP
