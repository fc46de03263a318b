"""Contracts in the YAML front matter of Markdown files. A file that is wrong is named, and the rest are read.

Every YAML scalar is read as text, so `no` stays a name, `007` an id, and a date is parsed by our own rules.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from famstore.contracts.contract import OUTSTANDING, STATUSES, Contract, Problem, soonest_first
from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.fam.names import OPERATOR
from famstore.text import headline, listed, one_line

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)(?:^(?:---|\.\.\.)[ \t]*$|(\Z))", re.DOTALL | re.MULTILINE)
_REQUIRED = ("id", "giver", "receiver", "deadline", "deliverable", "status")
_OPTIONAL = ("issued_at", "consumed_at", "consumed_by")
_LONGEST_FRONT_MATTER = 256 * 1024
Fields = dict[str, Any]


class Scan(Struct, frozen=True):
    contracts: tuple[Contract, ...] = ()
    requests: tuple[Contract, ...] = ()
    """`inbound_*.md` files with no contract in them."""
    problems: tuple[Problem, ...] = ()


class _File(Struct):
    path: str
    modified: float
    statements: list[Fields] = []
    request: Contract | None = None
    problems: list[str] = []


def _mapping(value: object) -> Fields:
    return {str(key).strip().lower(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _front_matter(text: str) -> tuple[Fields, str]:
    """Front matter that never mentions a contract is none of our business, even if it is broken."""
    if not (match := _FRONT_MATTER.match(text := text.replace("\xa0", " "))):  # as pasted from a web page
        return {}, text
    ours = re.search(r"^\W*contracts?\W*:", match[1], re.IGNORECASE | re.MULTILINE)
    if not ours and not re.search(r"\b(contracts?|to|receiver|status)\W*:", match[1], re.IGNORECASE):
        return {}, text[match.end() :]
    import yaml

    try:
        if match[2] is not None:
            raise Damaged("its front matter has no closing ---")
        if len(match[1]) > _LONGEST_FRONT_MATTER:
            raise Damaged("its front matter is over the limit of 256 KiB")
        try:
            return _mapping(yaml.load(match[1], yaml.BaseLoader)), text[match.end() :]
        except (yaml.YAMLError, RecursionError) as error:
            raise Damaged(
                f"its front matter is not YAML ({one_line(str(error).replace('<unicode string>', 'it'))})"
            ) from error
    except Damaged:
        if ours:
            raise
        return {}, text


def _blocks(front: Fields) -> Iterator[object]:
    for holder in (front, _mapping(front.get("metadata"))):
        for value in (holder[key] for key in ("contract", "contracts") if holder.get(key)):
            yield from value if isinstance(value, list) else [value]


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
        if key in (*_REQUIRED, *_OPTIONAL) and not isinstance(value, str):
            raise Damaged(f"its {key} is not one piece of text")
        if key in (*_REQUIRED, *_OPTIONAL) and value.strip() not in ("", "~", "null"):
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
            rf"^\W*(?:{'|'.join(keys)})\W*:\W*([\w-]+)", body[:2000], re.IGNORECASE | re.MULTILINE
        )
        return _member(next(given, line[1] if line else ""), roster)

    def in_name(before: str) -> str:
        return next(
            (n for n in roster if re.search(rf"{before}{re.escape(n)}([_.-]|$)", path.name, re.IGNORECASE)),
            "",
        )

    giver = said("from", "giver") or in_name("from[_-]")
    named = (
        said("to", "receiver"),
        in_name("(to|for)[_-]"),
        in_name("^inbound_"),
        path.parent.name if path.parent.name in roster else "",
    )
    status = said("status").lower()
    return Contract(
        id=f"{path.absolute().parent.name}/{path.stem}",  # two inboxes may hold files of one name
        giver=giver,
        receiver=next(filter(None, named), ""),
        deliverable=headline(body) or path.name,
        status=status if status in STATUSES else OUTSTANDING,
        issued_at=modified,
        file=str(path),
    )


def _read(path: Path, roster: Sequence[str]) -> _File:
    found = files.status(path)
    read = _File(str(path), found.st_mtime if found else 0)
    inbound, data = path.name.lower().startswith("inbound_"), b""
    try:
        front, body = _front_matter(codec.decode_text(data := files.read(path) or b""))
    except Damaged as damage:
        read.problems += [damage.cause] if inbound or not data or b"contract" in data.lower() else []
        return read
    for block in (blocks := list(_blocks(front))):
        try:
            read.statements.append(_statement(block, roster))
        except Damaged as damage:
            read.problems.append(damage.cause)
    if inbound and not blocks:
        read.request = _request(path, front, body, roster, read.modified)
    return read


def _combined(read: list[_File]) -> Scan:
    """A statement that closes an id wins whatever the files' times, since a checkout or a copy changes those."""
    problems = [Problem(each.path, cause) for each in read for cause in each.problems]
    stated = [(fields, each) for each in read for fields in each.statements]
    stated.sort(
        key=lambda s: (
            s[0].get("status", OUTSTANDING) != OUTSTANDING,
            -len(s[0].keys() & set(_REQUIRED)),
            s[1].modified,
            s[1].path,
        )
    )
    known: dict[str, Fields] = {}
    for fields, each in stated:
        closes = fields.get("status", OUTSTANDING) != OUTSTANDING
        whole = (known.get(fields.get("id", ""), {}) if closes else {}) | fields | {"file": each.path}
        if missing := [key for key in _REQUIRED if key not in whole]:
            which = f"contract {one_line(whole['id'], 60)}" if "id" in whole else "a contract"
            problems.append(Problem(each.path, f"{which} has no {' and no '.join(missing)}"))
        else:
            known[whole["id"]] = whole
    contracts = sorted((Contract(**fields) for fields in known.values()), key=soonest_first)
    return Scan(tuple(contracts), tuple(each.request for each in read if each.request), tuple(problems))


class Scanner:
    """Kept between calls, it parses only the files that changed."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[object, _File]] = {}

    def scan(self, folders: Iterable[Path], roster: Sequence[str] = ()) -> Scan:
        known, unreadable = {}, []

        def note(error: OSError) -> None:
            unreadable.append(
                _File(str(error.filename), 0, problems=[f"the folder can't be read ({error.strerror})"])
            )

        for folder in folders:
            for top, subfolders, names in os.walk(folder, onerror=note):
                subfolders[:] = sorted(
                    name for name in subfolders if name[0] != "." and name != "node_modules"
                )
                for name in sorted(
                    n for n in names if n.lower().endswith((".md", ".markdown")) and not files.is_litter(n)
                ):
                    path = Path(top, name)
                    stamp, before = (files.stamp(path), roster), self._known.get(path)
                    known[path] = before if before and before[0] == stamp else (stamp, _read(path, roster))
        self._known = known
        return _combined([*(read for _, read in known.values()), *unreadable])
