"""The views in the order of their keys, and where each kind of item is at home."""

from famstore.checks.claims import Claim
from famstore.contracts.contract import Contract
from famstore.disk import files
from famstore.drift.alerts import Alert
from famstore.fam.handles import Fam
from famstore.mail import message
from famstore.mail.holds import Reservation
from famstore.mail.message import Message
from famstore.oversight.finding import Finding
from famstore.oversight.snapshot import Mailbox, Overlap
from famstore.proposals.fold import Proposal
from famstore.sessions import session
from famstore.sessions.session import Session
from famstore.tasks import task
from famstore.tasks.task import Task
from famstore.waking.permissions import Request
from famstore.waking.status import LoopView
from famtui.console.views import (
    alerts,
    contracts,
    feed,
    home,
    leases,
    mail,
    proposals,
    reservations,
    sessions,
    team,
)
from famtui.console.views.view import ALL, FIRST_DEPTH, View

VIEWS = (
    home.VIEW,
    mail.VIEW,
    reservations.VIEW,
    leases.VIEW,
    sessions.VIEW,
    team.VIEW,
    feed.VIEW,
    proposals.VIEW,
    contracts.VIEW,
)
HOME = home.VIEW


def address_of(item: object) -> tuple[View, str, str] | None:
    """The view, place and row key of an item."""
    match item:
        case Finding():
            return address_of(item.targets[0])
        case Mailbox():
            return mail.VIEW, item.actor, ""
        case Overlap():
            return team.VIEW, ALL, item.actors[0]
        case LoopView() | Request():
            return team.VIEW, ALL, item.actor
        case Alert():
            return team.VIEW, alerts.PLACE, item.id
        case Proposal() | Claim():
            return proposals.VIEW, ALL, item.id
        case Contract():
            return contracts.VIEW, ALL, item.id
        case Message():
            return mail.VIEW, item.mailbox, mail.key_of(item)
        case Reservation():
            return reservations.VIEW, ALL, mail.key_of(item)
        case Task():
            return leases.VIEW, ALL, item.id
        case Session():
            return sessions.VIEW, ALL, item.slug
    return None


def depth_for(fam: Fam, item: object) -> int:
    """How much history a list must read to reach the item."""
    if isinstance(item, Message | Task):
        path = message.path_of(fam, item) if isinstance(item, Message) else task.path_of(fam, item)
        above = len(files.listing(path.parent.with_name(message.NEW)))  # unread mail is listed first
        return FIRST_DEPTH + above + sum(name >= item.file_name for name in files.listing(path.parent))
    return FIRST_DEPTH + len(session.slugs(fam))
