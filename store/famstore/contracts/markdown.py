"""Contracts in the YAML front matter of Markdown files. A file that is wrong is named, and the rest are read.

Every YAML scalar is read as text, so `no` stays a name, `007` an id, and a date is parsed by our own rules.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from famstore.contracts.contract import OUTSTANDING, STATUSES, Contract
from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.fam.names import OPERATOR
from famstore.text import headline, listed, one_line

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)(?:^(?:---|\.\.\.)[ \t]*$|(\Z))", re.DOTALL | re.MULTILINE)
REQUIRED = ("id", "giver", "receiver", "deadline", "deliverable", "status")
_OPTIONAL = ("issued_at", "consumed_at", "consumed_by")
_LONGEST_FRONT_MATTER = 256 * 1024
_HANDOFFS = re.compile(r"_?(inbound|outbound|feedback)[_-]", re.IGNORECASE)
_NO_COMMENT = re.compile(r"[ \t]+#(?:[^\s#]| \d).*")
_HEADERS = re.compile(
    r"(?:\s*[^\w\n]{0,9}(?:to|from|giver|receiver|status|date|cc|priority|deadline|due|type|id|tags?)[^\w\n]{0,9}:.*\n?|\s*-{3,}\n)*",
    re.IGNORECASE,
)
Fields = dict[str, Any]


class File(Struct):
    path: str
    modified: float
    statements: list[Fields] = []
    request: Contract | None = None
    problems: list[str] = []


class _Repeated(list[object]):
    """The values of a key that a mapping has more than once."""


def _each(value: object) -> list[object]:
    repeats = value if isinstance(value, _Repeated) else [value]
    return [one for each in repeats for one in (each if isinstance(each, list) else [each])]


def _mapping(value: object) -> Fields:
    return {str(key).strip().lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _prose(node: Any) -> str:
    """To YAML, the `#42` of "Fix issue #42" starts a comment. One that a person means as such has a space next."""
    rest = _NO_COMMENT.match(node.end_mark.buffer, node.end_mark.pointer) if not node.style else None
    return str(node.value + (re.split(r"[ \t]#[ \t](?!\d)", rest[0])[0].rstrip() if rest else ""))


def _plain(node: Any, made: dict[int, object]) -> object:
    """A YAML loader keeps only the last of a repeated key. Here each is kept, so that none is lost unseen."""
    if node is None or isinstance(node.value, str):
        return node and node.value
    if id(node) not in made:
        made[id(node)] = None  # an alias is read once, and one of itself is nothing
        if node.id == "sequence":
            made[id(node)] = [_plain(each, made) for each in node.value]
        else:
            values: dict[str, list[object]] = {}
            for key, value in node.value:
                name = key.value.strip().lower() if isinstance(key.value, str) else ""
                values.setdefault(name, []).append(
                    _prose(value) if name == "deliverable" and value.id == "scalar" else _plain(value, made)
                )
            made[id(node)] = {
                key: each[0] if len(each) == 1 else _Repeated(each) for key, each in values.items()
            }
    return made[id(node)]


def _front_matter(text: str) -> tuple[Fields, str]:
    """Front matter that never mentions a contract is none of our business, even if it is broken."""
    if not (match := _FRONT_MATTER.match(text := text.replace("\xa0", " "))):  # as pasted from a web page
        return {}, text
    ours = re.search(r"^[^\w\n]*contracts?\W*:", match[1], re.IGNORECASE | re.MULTILINE)
    if not ours and not re.search(r"\b(contracts?|to|receiver|status)\W*:", match[1], re.IGNORECASE):
        return {}, text[match.end() :]
    import yaml

    try:
        if match[2] is not None:
            raise Damaged("its front matter has no closing ---")
        if len(match[1]) > _LONGEST_FRONT_MATTER:
            raise Damaged("its front matter is over the limit of 256 KiB")
        try:
            return _mapping(_plain(yaml.compose(match[1], yaml.BaseLoader), {})), text[match.end() :]
        except (yaml.YAMLError, RecursionError) as error:
            raise Damaged(
                f"its front matter is not YAML ({one_line(str(error).replace('<unicode string>', 'it'))})"
            ) from error
    except Damaged:
        if ours:
            raise
        return {}, text


def _blocks(front: Fields) -> Iterator[object]:
    for holder in (front, *map(_mapping, _each(front.get("metadata")))):
        for value in (holder[key] for key in ("contract", "contracts") if holder.get(key)):
            yield from _each(value)


def _member(name: str, roster: Sequence[str]) -> str:
    """`@Bo` is bo, who would otherwise never hear of it."""
    name = name.strip().removeprefix("@")
    return (
        name if name in roster else next((n for n in (*roster, OPERATOR) if n.lower() == name.lower()), name)
    )


def _statement(block: object, roster: Sequence[str]) -> Fields:
    from famstore.times import parse_time

    if not isinstance(block, dict):
        raise Damaged("a contract is not a mapping of fields")
    fields: Fields = {}
    for key, value in _mapping(block).items():
        if key in (*REQUIRED, *_OPTIONAL) and not isinstance(value, str):
            raise Damaged(
                f"its {key} {'is given twice' if isinstance(value, _Repeated) else 'is not one piece of text'}"
            )
        if key in (*REQUIRED, *_OPTIONAL) and value.strip() not in ("", "~", "null"):
            fields[key] = value.strip()
    fields |= {key: _member(fields[key], roster) for key in ("giver", "receiver") if key in fields}
    for key in ("deadline", "issued_at", "consumed_at"):
        if key in fields:
            try:
                fields[key] = parse_time(fields[key], day_ends=key != "issued_at")
            except Refused as refusal:
                raise Damaged(f"its {key} {str(refusal).rstrip('.')}") from refusal
    if "status" in fields:
        fields["status"] = fields["status"].lower().replace("canceled", "cancelled")
        if fields["status"] not in STATUSES:
            raise Damaged(f"its status {one_line(fields['status'], 40)!r} is none of {listed(STATUSES)}")
    return fields


def _request(path: Path, front: Fields, body: str, roster: Sequence[str], modified: float) -> Contract:
    """The addressee is in its front matter, a To: line, its name or its folder's."""

    def said(*keys: str) -> str:
        given = (
            value
            for key in keys
            for holder in (front, _mapping(front.get("metadata")))
            if isinstance(value := holder.get(key), str)
        )
        line = re.search(
            rf"^[^\w\n]*(?:{'|'.join(keys)})\W*:\W*([\w-]+)", body[:2000], re.IGNORECASE | re.MULTILINE
        )
        return _member(next(given, line[1] if line else ""), roster)

    def in_name(before: str) -> str:
        return next(
            (n for n in roster if re.search(rf"{before}{re.escape(n)}([_.-]|$)", path.name, re.IGNORECASE)),
            "",
        )

    def outsider(before: str) -> str:
        return (
            found[1].lower() if (found := re.match(rf"{before}([^_.]+)_", path.name, re.IGNORECASE)) else ""
        )

    giver = said("from", "giver") or in_name("from[_-]") or outsider("_(?:in|out)bound_from_")
    is_outbound = path.name.lower().startswith("outbound")
    giver = giver or path.parent.name * (is_outbound and path.parent.name in roster)
    named = (
        said("to", "receiver"),
        in_name("^_outbound_from_.+?_to_") or outsider("_outbound_from_.+?_to_"),
        in_name("(to|for)[_-]"),
        in_name("^inbound_"),
        path.parent.name if path.parent.name in roster and path.parent.name != giver else "",
    )
    receiver = next(filter(None, named), "")
    is_for_all = receiver.lower() == "all" or re.match(
        r"_?(in|out)bound(_from_[^_]+)?_broadcast", path.name, re.IGNORECASE
    )
    status = said("status").lower()
    return Contract(
        id=f"{path.absolute().parent.name}/{path.stem}",  # two inboxes may hold files of one name
        giver=giver,
        receiver="" if is_for_all else receiver,
        deliverable=headline(re.sub(r"(?i)^\s*subject:", "", _HEADERS.sub("", body[:4000], count=1)))
        or path.name,
        status=status if status in STATUSES else OUTSTANDING,
        issued_at=modified,
        file=str(path),
    )


def read(path: Path, roster: Sequence[str]) -> File:
    found = files.status(path)
    said = File(str(path), found.st_mtime if found else 0)
    inbound, data = bool(_HANDOFFS.match(path.name)), b""
    try:
        front, body = _front_matter(codec.decode_text(data := files.read(path) or b""))
    except Damaged as damage:
        said.problems += [damage.cause] if inbound or not data or b"contract" in data.lower() else []
        return said
    for block in (blocks := list(_blocks(front))):
        try:
            said.statements.append(_statement(block, roster))
        except Damaged as damage:
            said.problems.append(damage.cause)
    if inbound and not blocks:
        said.request = _request(path, front, body, roster, said.modified)
    return said
