"""The tabs, the views under each, and where an item is listed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from famstore.oversight.findings.finding import Finding
from famstore.oversight.findings.items import is_target, type_of
from famtui.console.views import (
    changes,
    contracts,
    feed,
    home,
    mail,
    reservations,
    runs,
    sessions,
    tasks,
    team,
)
from famtui.console.views.view import Place, Scene, View


class Tab(NamedTuple):
    label: str
    key: str
    first: View
    stops: Callable[[Scene], Sequence[Place]] | None = None
    """The places that a line under the tabs lists, where no pane does."""


TABS = {
    "home": Tab("Home", "1", home.VIEW),
    "mail": Tab("Mail", "2", mail.VIEW),
    "reservations": Tab("Reservations", "3", reservations.VIEW),
    "tasks": Tab("Tasks", "4", tasks.VIEW, tasks.stops),
    "sessions": Tab("Sessions", "5", sessions.VIEW),
    "agents": Tab("Agents", "6", team.VIEW, team.stops),
    "changes": Tab("Changes", "7", changes.VIEW, changes.stops),
}
VIEWS = {
    view.name: view for view in (*(tab.first for tab in TABS.values()), contracts.VIEW, runs.VIEW, feed.VIEW)
}
HOME = home.VIEW


def address_of(item: object) -> tuple[View, str, str] | None:
    """Its view, its place there and its row's key."""
    target = item.targets[0] if isinstance(item, Finding) else getattr(item, "target", item)
    home = type_of(target).home(target) if is_target(target) else None
    return home and (VIEWS[home[0]], home[1], home[2])
