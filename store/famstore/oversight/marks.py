"""The operator's small marks in `.famtui/`: what was snoozed, what may rest, how far they have read."""

from pathlib import Path
from zlib import adler32, crc32

from famstore.fam.handles import Fam
from famstore.mail.message import Message

SETTLED = ".settled"


def digest(*parts: object) -> str:
    data = ascii(parts).encode()
    return f"{crc32(data):08x}{adler32(data):08x}"


def snoozes(fam: Fam) -> Path:
    return fam.own / "snoozed"


def resting(fam: Fam, actor: str) -> Path:
    return fam.own / "rested" / actor


def rested(fam: Fam, message: Message) -> Path:
    return resting(fam, message.mailbox) / message.file_name


def acceptances(fam: Fam) -> Path:
    return fam.own / "accepted"


def accepted(fam: Fam, *what: object) -> Path:
    """For trouble that can't be moved away, such as a damaged line of a log."""
    return acceptances(fam) / digest(*what)


def caught_up(fam: Fam) -> Path:
    return fam.own / "caught-up"
