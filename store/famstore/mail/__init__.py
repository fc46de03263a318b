"""Maildir mailboxes. Delivery is at least once: `receive` reserves, and `ack` finishes."""

import os

from famstore.mail.delivery import ack, nack, receive
from famstore.mail.message import Match, Message, show
from famstore.mail.sending import send
from famstore.mail.unread import peek, seen

__all__ = ["Match", "Message", "ack", "nack", "peek", "receive", "seen", "send", "show"]

if "FAMTUI_DOOR" in os.environ:
    from famstore.sandbox.api_client import pass_out

    pass_out(globals())
