"""From what a sender typed to a list of mailboxes: names, groups, `@all` and mentions.

Groups are expanded once, at send. A role never routes mail.
"""

import re
from collections.abc import Iterable, Sequence

from famstore.disk import codec, files
from famstore.errors import Damaged, NotFound, Refused
from famstore.fam import journal, names, records
from famstore.fam.handles import Fam, Writer
from famstore.text import listed

MAX_RECIPIENTS = 256
Names = str | Iterable[str]

_CODE = r"(?s)^ {0,3}(`{3,}|~{3,}).*?(?:^ {0,3}\1|\Z)|(?<!`)(`{1,8})(?!`)(?:(?!\n\n).){1,2000}?(?<!`)\2(?!`)"
_MENTION = r"(?<![A-Za-z0-9_@./+\\-])@([A-Za-z0-9_-]{1,64})(?![A-Za-z0-9_@/-]|\.[A-Za-z0-9])"


def split(given: Names) -> list[str]:
    parts = [given] if isinstance(given, str) else given
    return list(dict.fromkeys(name for part in parts for name in map(str.strip, part.split(",")) if name))


def group_names(fam: Fam) -> list[str]:
    return [name[:-5] for name in files.names(fam.own / "groups") if name.endswith(".json")]


def group(fam: Fam, name: str) -> list[str]:
    path = fam.own / "groups" / f"{names.check_name(name, 'group')}.json"
    try:
        data = files.read(path)
        members = codec.decode_object(data).get("members") if data is not None else []
        if not isinstance(members, list) or not all(isinstance(member, str) for member in members):
            raise Damaged("it has no list of members")
    except Damaged as damage:
        raise Damaged(f"{path} is damaged: {damage.cause}.", remedy="Set the group again.") from damage
    if data is None:
        known = [f"@{other}" for other in ("all", *group_names(fam))]
        remedy = names.suggestion(f"@{name}", known, f"The groups are {listed(known, 12)}.")
        raise NotFound(f"There is no group @{name}.", remedy=remedy)
    return members


def groups(fam: Fam) -> dict[str, list[str]]:
    return {name: group(fam, name) for name in group_names(fam)}


def set_group(writer: Writer, name: str, members: Names) -> list[str]:
    """Name a list of actors, so that mail can go to `@name`."""
    fam, name = writer.writable(), names.check_name(name.removeprefix("@"), "group")
    if name.lower() in {taken.lower() for taken in ("all", names.OPERATOR, *fam.agents())}:
        raise Refused(f"@{name} already means someone.", remedy="Choose another name for the group.")
    names.check_case(name, group_names(fam))
    if not (expanded := expand(fam, members)):
        raise Refused("A group needs a member.", remedy="Give names with commas between them.")
    fam.write(fam.own / "groups" / f"{name}.json", records.file_bytes({"members": expanded}))
    journal.record(writer, "group", "group", name, summary=f"@{name} is {', '.join(expanded)}")
    return expanded


def remove_group(writer: Writer, name: str) -> None:
    fam, name = writer.writable(), name.removeprefix("@")
    if name not in group_names(fam):
        group(fam, name)
    files.remove(fam.own / "groups" / f"{name}.json")
    journal.record(writer, "group", "group", name, summary=f"@{name} was removed")


def _check_count(recipients: Sequence[str]) -> None:
    if len(recipients) > MAX_RECIPIENTS:
        raise Refused(
            f"{len(recipients):,} recipients are more than the limit of {MAX_RECIPIENTS}.",
            remedy="Address fewer.",
        )


def expand(fam: Fam, given: Names, *, sender: str = "") -> list[str]:
    """Checked names. A group leaves out the sender, who can still name itself."""
    found: list[str] = []
    for name in split(given):
        bare = name.removeprefix("@")
        if bare == name or bare == names.OPERATOR or bare in fam.agents():
            found.append(bare)
        else:
            found += (m for m in (fam.agents() if bare == "all" else group(fam, bare)) if m != sender)
    found = list(dict.fromkeys(found))
    _check_count(found)
    for name in found:
        names.check_case(fam.check_member(name), found)
    return found


def groups_in(fam: Fam, given: Iterable[str]) -> list[str]:
    named = dict.fromkeys(name[1:] for name in given if name.startswith("@"))
    return [name for name in named if name in group_names(fam)]


def mentions(fam: Fam, payload: codec.Json) -> list[str]:
    """Those named as `@name` in the text, outside code. An e-mail address is no mention."""
    texts = [text for text in records.prose(payload).values() if "@" in text]
    prose = (re.sub(_CODE, " ", text, flags=re.MULTILINE) for text in texts)
    named = dict.fromkeys(name for text in prose for name in re.findall(_MENTION, text))
    agents = fam.agents() if named else ()
    return [name for name in named if name in agents]


def resolve(fam: Fam, sender: str, to: Names, cc: Names, mentioned: Names) -> tuple[list[str], list[str]]:
    """The To and CC lists. Nobody is on both."""
    if not (recipients := expand(fam, to, sender=sender)):
        raise Refused("The message has no recipient.", remedy="Name who it is for.")
    copied = [*expand(fam, cc, sender=sender), *(name for name in split(mentioned) if name != sender)]
    copied = [name for name in dict.fromkeys(copied) if name not in recipients]
    _check_count(recipients + copied)
    for name in copied:
        names.check_case(name, recipients)
    return recipients, copied
