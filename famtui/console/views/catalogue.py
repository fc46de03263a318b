"""The views, in the order of their tabs, and where an item is listed."""

from importlib import import_module

from famstore.fam import console
from famstore.oversight.findings.finding import Finding
from famstore.oversight.findings.items import is_target, type_of
from famtui.console.views.view import View

VIEWS: dict[str, View] = {name: import_module(f"famtui.console.views.{name}").VIEW for name in console.VIEWS}
HOME = VIEWS["home"]


def address_of(item: object) -> tuple[View, str, str] | None:
    """Its view, its place there and its row's key."""
    target = item.targets[0] if isinstance(item, Finding) else item
    home = type_of(target).home(target) if is_target(target) else None
    return home and (VIEWS[home[0]], home[1], home[2])
