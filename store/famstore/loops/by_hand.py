"""What an agent that the operator runs by hand is doing, as its hooks last said. A loop leaves it alone."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from famstore.disk import codec, files
from famstore.disk.locks import LockTable
from famstore.fam import presence
from famstore.fam.handles import Agent, Fam
from famstore.fam.records import Time
from famstore.runs import record

WORKING, WAITING, IDLE, UNKNOWN = "working", "waiting for you", "idle", "unknown"
_LATER = 2.0


class ByHand(Struct, frozen=True):
    state: str
    since: Time
    about: str = ""
    conversation: str = ""
    transcript: str = ""
    """The program's own file, which it writes to as it works."""
    had_a_server: bool = False


def folder(fam: Fam) -> Path:
    return files.inside(fam.own, "presence")


def _path(fam: Fam, actor: str) -> Path:
    return files.inside(folder(fam), f"{actor}.by-hand")


def note(agent: Agent, state: str, about: str = "", conversation: str = "", transcript: str = "") -> None:
    fam = agent.writable()
    is_served = bool(presence.is_seated(fam, agent.name, "server"))
    seen = ByHand(state, fam.clock(), about, conversation, transcript, is_served)
    fam.write(_path(fam, agent.name), codec.encode(seen), sync=False)
    files.remove(record.marks_path(fam, agent.name))  # what this costs is no run's


def forget(fam: Fam, actor: str, conversation: str = "") -> None:
    if (seen := codec.load(_path(fam, actor), ByHand)) and conversation in ("", seen.conversation):
        files.remove(_path(fam, actor))


def of(fam: Fam, actor: str, fades_after: float, table: LockTable) -> ByHand | None:
    """None once its program has ended. With no sign of life for `fades_after`, its state is unknown."""
    if (seen := codec.load(_path(fam, actor), ByHand)) is None:
        return None
    is_served = presence.is_seated(fam, actor, "server", table) is not False
    if seen.had_a_server and not is_served:
        return None
    written = found.st_mtime if seen.transcript and (found := files.status(seen.transcript)) else 0
    if fam.clock() - (last_sign := max(seen.since, written)) > fades_after:
        return replace(seen, state=UNKNOWN, since=last_sign, had_a_server=is_served)
    was_answered = seen.state == WAITING and written > seen.since + _LATER
    return replace(seen, state=WORKING, about="") if was_answered else seen


def is_open(seen: ByHand | None) -> bool:
    return seen is not None and (seen.state != UNKNOWN or seen.had_a_server)
