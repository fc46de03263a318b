"""Whether an agent's loop can be counted on to act. The dispatcher and the findings judge alike by this."""

from famstore.waking import byhand, status
from famstore.waking.byhand import ByHand
from famstore.waking.status import LoopView

UP, TROUBLED, DOWN = "up", "troubled", "down"


def of(loop: LoopView | None, by_hand: ByHand | None) -> str:
    if not loop or not loop.alive or loop.paused or loop.is_stopping or byhand.is_open(by_hand):
        return DOWN
    return TROUBLED if loop.status.state in (status.BACKING_OFF, status.QUOTA, status.OVER_BUDGET) else UP
