"""Empty files in `.famtui/` that record what the operator has snoozed, or dismissed without moving it."""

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


def mail_folder(fam: Fam, actor: str) -> Path:
    return fam.own / "rested" / actor


def of_mail(fam: Fam, message: Message) -> Path:
    """For an expired or parked message."""
    return mail_folder(fam, message.mailbox) / message.file_name


def in_place_folder(fam: Fam) -> Path:
    return fam.own / "accepted"


def in_place(fam: Fam, *what: object) -> Path:
    """For trouble that can't be moved away, such as a damaged line of a log."""
    return in_place_folder(fam) / digest(*what)
