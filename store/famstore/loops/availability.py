"""Whether an agent's loop can be counted on to act. The dispatcher and the findings judge alike by this."""

from famstore.loops import by_hand, status
from famstore.pipeline import AgentState, Availability


def of(loop: status.LoopView | None, opened: by_hand.ByHand | None) -> AgentState:
    """The caller adds what the agent's mail asks of it."""
    is_running = bool(loop and loop.is_running)
    if not loop or not loop.alive or loop.paused or loop.is_stopping or by_hand.is_open(opened):
        return AgentState(Availability.DOWN, is_running)
    is_troubled = loop.status.state in (status.BACKING_OFF, status.QUOTA, status.OVER_BUDGET)
    return AgentState(Availability.TROUBLED if is_troubled else Availability.UP, is_running)
