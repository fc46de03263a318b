"""The ways in which a notice reaches the operator: a command, and Apprise URLs.

Agents' text is only ever data: it goes on a command's stdin, and as plain text that mentions nobody.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, files
from famstore.errors import Refused
from famstore.execution import Job, executor, in_shell
from famstore.fam.handles import Fam
from famstore.fam.settings import NotifySettings
from famstore.text import one_line

_TIMEOUT = 20.0
_MENTION = r"(?<=@)(?=everyone|here|channel|all|room)|(?<=<)(?=[@!#])"


class Notice(Struct, frozen=True, kw_only=True):
    kind: str
    """A finding's, or `night_ended`."""
    fam: str
    title: str
    body: str
    actor: str = ""
    id: str = ""
    ts: float


class NotifierFault(Struct, frozen=True):
    channel: str
    cause: str
    since: float


def _by_command(command: str, folder: Path, notice: Notice) -> None:
    feed = codec.encode(notice) + b"\n"
    if (
        finished := executor.run(Job(in_shell(command), folder, _TIMEOUT, executor.forge_tokens(), feed))
    ).code:
        said = one_line(finished.err.strip()[-300:], 300)
        raise Refused(f"It exited with status {finished.code}{f': {said}' if said else '.'}")


def _by_url(url: str, notice: Notice) -> None:
    """No error quotes the URL, which may hold a key."""
    try:
        import apprise
    except ImportError:
        raise Refused("Apprise is not installed. Install famtui with its extra, famtui[notify].") from None
    if not (sender := apprise.Apprise()).add(url):
        raise Refused("Apprise can't read that URL.")
    title, body = (re.sub(_MENTION, "\u200b", text) for text in (notice.title, notice.body))
    if not sender.notify(body=body, title=title, body_format=apprise.NotifyFormat.TEXT):
        raise Refused("The service could not be reached, or did not take the notice.")


def channels(fam: Fam, chosen: NotifySettings) -> dict[str, Callable[[Notice], None]]:
    """By name. Each raises `Refused` if it fails."""
    found: dict[str, Callable[[Notice], None]] = {}
    if chosen.command.strip():
        found["command"] = partial(_by_command, chosen.command, fam.root)
    return found | {f"url-{number}": partial(_by_url, url) for number, url in enumerate(chosen.urls, 1)}


def faults_folder(fam: Fam) -> Path:
    return files.inside(fam.own, "notified", "faults")


def load_fault(fam: Fam, name: str) -> NotifierFault | None:
    data = files.read(faults_folder(fam) / name)
    return None if data is None else codec.shaped(codec.decode_object(data), NotifierFault)


def note_outcome(fam: Fam, channel: str, cause: str) -> None:
    """With no cause, it works."""
    path = faults_folder(fam) / f"{channel}.json"
    with suppress(Refused):
        if not cause:
            files.remove(path)
        elif (before := load_fault(fam, path.name)) is None or before.cause != cause:
            fam.write(path, codec.encode(NotifierFault(channel, cause, fam.clock())), sync=False)
