"""Forward: send mail on to another mailbox."""

from collections.abc import Sequence

from famstore.errors import Refused
from famstore.fam import journal
from famstore.fam.handles import Operator
from famstore.fam.names import OPERATOR
from famstore.mail import addressing, delivery, sending
from famstore.mail.message import CUR, Message
from famstore.oversight.actions.outcomes import Outcome
from famstore.oversight.actions.taking import subject_of, take_each
from famstore.oversight.actions.undo import Batch
from famstore.oversight.findings.items import Target
from famstore.text import listed


def forward(operator: Operator, targets: Sequence[Target], to: addressing.Names) -> Outcome:
    """Send each on as a new message from the operator, and retire the original."""
    fam = operator.writable()
    recipients, _ = addressing.resolve(fam, OPERATOR, to, (), ())

    def forward_one(one: Target, batch: Batch) -> str:
        if not isinstance(one, Message):
            raise Refused("Only a message can be forwarded.")
        origin = {"forwarded_from": one.id, "in_reply_to": one.id, "original_sender": one.sender}
        # Sent first: a crash in between leaves the message in two hands, not in none.
        sent = sending.dispatch(operator, recipients, [], one.type, one.payload, origin)
        if one.state != CUR:
            delivery.retire(fam, one, {"forwarded_to": ",".join(recipients), "forwarded_as": sent.id})
        journal.record(operator, "forward", *subject_of(one), to=recipients)
        return f"Forwarded “{one.summary}” to {listed(recipients)}."

    return take_each(operator, targets, forward_one, "Forward", "Forwarded", undoable=False)
