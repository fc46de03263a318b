"""The tools for contracts, drift alerts and recall."""

from typing import Literal

from famstore.contracts import book
from famstore.drift import alerts
from famstore.fam.handles import Agent
from famstore.notes import recall as memory
from famtui.server.declaring import needs, tool


@tool
def contract(
    agent: Agent,
    action: Literal["open", "deliver", "cancel", "list"],
    id: str = "",
    receiver: str = "",
    text: str = "",
    deadline: str = "",
) -> object:
    """Deliverables owed. open: receiver, text, deadline (4h or a date). deliver: id, text."""
    now = agent.fam.clock()
    if action == "list":
        return [each.as_json(now) for each in book.live(agent.fam).contracts]
    if action == "open":
        needs(action, receiver=receiver, text=text, deadline=deadline)
        return book.open_contract(agent, receiver, text, deadline).as_json(now)
    needs(action, id=id)
    return (book.deliver(agent, id, text) if action == "deliver" else book.cancel(agent, id)).as_json(now)


@tool
def drift(
    agent: Agent,
    action: Literal["list", "ack", "report"],
    id: str = "",
    outcome: alerts.Outcome | None = None,
) -> object:
    """Your conduct alerts. ack: id, outcome."""
    if action == "ack":
        needs(action, id=id, outcome=outcome)
        return alerts.ack(agent, id, outcome or "acted").as_json()
    if action == "report":
        return alerts.rates(agent.fam)
    return [alert.as_json() for alert in alerts.latest(agent.fam, agent.name, 50)]


@tool
def recall(
    agent: Agent,
    action: Literal["recall", "add"] = "recall",
    query: str = "",
    text: str = "",
    lock: bool = False,
) -> object:
    """Find notes, decisions and contracts by query; or add a lesson (text). lock makes it a constraint."""
    if action == "add":
        return memory.learn(agent, text, locked=lock).as_json()
    needs(action, query=query)
    return memory.recall(agent.fam, query, by=agent)
