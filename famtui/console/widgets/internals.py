"""The one place that uses Textual's private names, where it has no public way."""

from typing import Any

from textual.app import App
from textual.widget import Widget


def to_terminal(app: App[Any], sequence: str) -> None:
    if app._driver and not app.is_headless:
        app._driver.write(sequence)


async def run_binding(widget: Widget, key: str) -> bool:
    """Run the widget's own action for a key at once. `active_bindings` lacks those of a widget not yet focused."""
    if bindings := widget._bindings.key_to_bindings.get(key):
        await widget.run_action(bindings[0].action)
    return bool(bindings)
