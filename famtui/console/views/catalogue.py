"""The views in the order of their keys, and where each kind of item is at home."""

from famstore.mail.holds import Reservation
from famstore.mail.message import Message
from famstore.oversight.finding import Finding
from famstore.oversight.snapshot import Mailbox
from famstore.sessions.session import Session
from famstore.tasks.task import Task
from famtui.console.views import home, leases, mail, reservations, sessions
from famtui.console.views.view import ALL, View

VIEWS = (home.VIEW, mail.VIEW, reservations.VIEW, leases.VIEW, sessions.VIEW)
HOME = home.VIEW


def address_of(item: object) -> tuple[View, str, str] | None:
    """The view, place and row key of an item."""
    match item:
        case Finding():
            return address_of(item.targets[0])
        case Mailbox():
            return mail.VIEW, item.actor, ""
        case Message():
            return mail.VIEW, item.mailbox, mail.key_of(item)
        case Reservation():
            return reservations.VIEW, ALL, mail.key_of(item)
        case Task():
            return leases.VIEW, ALL, item.id
        case Session():
            return sessions.VIEW, ALL, item.slug
    return None
