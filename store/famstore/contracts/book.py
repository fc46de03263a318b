"""A fam's contracts: its own, in `.famtui/contracts/`, and those in the folders that its settings name.

One is closed by writing it to `closed/`, which outranks whatever still calls it open. So a crash can't lose a
closing, and a contract from someone's Markdown file is closed without touching that file.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from famstore.contracts.contract import CANCELLED, CONSUMED, OUTSTANDING, Contract, Problem, soonest_first
from famstore.contracts.scanning import Scan, Scanner
from famstore.disk import codec, files, locks
from famstore.errors import Damaged, NotFound, Refused
from famstore.fam import cache, journal, records, registry, repo, settings
from famstore.fam.handles import Fam, Writer
from famstore.fam.names import OPERATOR
from famstore.text import LONGEST_WAIT, headline, local, one_line, span


def folder(fam: Fam, which: str) -> Path:
    return fam.own / "contracts" / which


def _name(contract_id: str) -> str:
    if records.is_own_id(contract_id):
        return records.file_name(contract_id)
    return f"file-{repo.fam_id([ascii(contract_id)])}.json"


def _stored(fam: Fam, which: str, names: list[str]) -> Iterator[Contract | Problem]:
    for path in (folder(fam, which) / name for name in names):
        try:
            if contract := codec.read(path, Contract):
                yield contract
        except Damaged as damage:
            yield Problem(str(path), damage.cause)


def _folders(fam: Fam, named: tuple[str, ...]) -> list[Path]:
    """A relative one is in the operator's checkout."""
    checkouts = registry.checkouts(fam) if named else []
    top = next((checkout.top for checkout in checkouts if not checkout.actor(fam.roster)), fam.root)
    return [top / os.path.expanduser(name) for name in named]


def live(fam: Fam, scanner: Scanner | None = None, named: tuple[str, ...] | None = None) -> Scan:
    """Outstanding contracts and requests, soonest first. No closed one is opened."""
    folders = _folders(fam, settings.load(fam).contracts.folders if named is None else named)
    scan = (scanner or Scanner(fam)).outstanding(folders, fam.agents()) if folders else Scan()
    own = list(_stored(fam, "open", files.names(folder(fam, "open"))))
    found = [*(item for item in own if isinstance(item, Contract)), *scan.contracts, *scan.requests]
    still = (
        c for c in found if c.status == OUTSTANDING and not files.exists(folder(fam, "closed") / _name(c.id))
    )
    problems = (*(item for item in own if isinstance(item, Problem)), *scan.problems)
    return Scan(tuple(sorted(still, key=soonest_first)), (), problems)


def closed_here(fam: Fam, names: list[str]) -> Iterator[Contract]:
    found = _stored(fam, "closed", names)
    return (one for one in found if isinstance(one, Contract) and one.status != OUTSTANDING)


def closed_in_markdown(fam: Fam, scanner: Scanner | None = None) -> list[Contract]:
    """Less those that were closed here too."""
    scan = (scanner or Scanner(fam)).scan(_folders(fam, settings.load(fam).contracts.folders), fam.agents())
    here = {name for name in files.listing(folder(fam, "closed")) if name[0] != "0"} if scan != Scan() else ()
    return [
        c for c in (*scan.contracts, *scan.requests) if c.status != OUTSTANDING and _name(c.id) not in here
    ]


def closed(fam: Fam, scanner: Scanner | None = None, most: int = 2**31) -> list[Contract]:
    """Newest first."""
    home = folder(fam, "closed")
    names = cache.of_folder(fam, f"closed{most}", home, list[str], lambda: files.last_names(home, most)[0])
    found = {one.id: one for one in (*closed_in_markdown(fam, scanner), *closed_here(fam, names))}
    return sorted(found.values(), key=lambda contract: -(contract.consumed_at or contract.deadline or 0))


def find(fam: Fam, reference: str) -> Contract:
    for contracts in (lambda: live(fam).contracts, lambda: closed(fam)):
        found = [contract for contract in contracts() if reference and contract.id.startswith(reference)]
        found = [contract for contract in found if contract.id == reference] or found
        records.check_unique((contract.id for contract in found), reference, "contract")
        if found:
            return found[0]
    raise NotFound(
        f"There is no contract {one_line(reference, 70)}.",
        remedy="`famtui contract list` shows those there are.",
    )


def _tell(writer: Writer, contract: Contract, action: str, news: str) -> None:
    from famstore.mail import sending

    journal.record(writer, action, "contract", contract.id, contract.receiver, contract.summary)
    people = [
        name for name in (contract.giver, contract.receiver) if name in (*writer.fam.agents(), OPERATOR)
    ]
    text = f"Contract {contract.label}: {writer.name} {news}"
    sending.notify(writer, people, "contract", {"text": text, "contract_id": contract.id})


def open_contract(writer: Writer, receiver: str, deliverable: str, deadline: str) -> Contract:
    from famstore.times import parse_when

    fam = writer.writable()
    now, receiver = fam.clock(), fam.check_member(receiver.strip().removeprefix("@"))
    codec.check_value(deliverable, "deliverable")
    if not deliverable.strip() or receiver == writer.name:
        raise Refused("A contract needs a deliverable, and a receiver other than its giver.")
    if (due := parse_when(deadline, now)) <= now:
        raise Refused(
            f"The deadline {local(due)} has already passed.", remedy="Give a later one, such as 2h."
        )
    if due - now >= LONGEST_WAIT:
        raise Refused(
            f"The deadline {one_line(deadline, 40)} is too far off.",
            remedy="Give an earlier one, such as 3d.",
        )
    contract = Contract(
        id=records.new_id(now),
        giver=writer.name,
        receiver=receiver,
        deadline=due,
        deliverable=deliverable,
        issued_at=now,
    )
    fam.write(folder(fam, "open") / _name(contract.id), codec.encode(contract, indent=2))
    _tell(writer, contract, "open", f"asks you for this within {span(due - now)}: {contract.summary}")
    return contract


def _close(writer: Writer, contract: Contract, **fields: Any) -> Contract:
    fam = writer.writable()
    ended = replace(contract, consumed_at=fam.clock(), consumed_by=writer.name, **fields)
    if contract.status == OUTSTANDING:
        files.make_folder(folder(fam, "closed"))
    with locks.locked(folder(fam, "closed")):
        if contract.status != OUTSTANDING or files.exists(folder(fam, "closed") / _name(contract.id)):
            raise Refused(f"Contract {contract.label} is already closed.", remedy="Nothing more is needed.")
        fam.write(folder(fam, "closed") / _name(contract.id), codec.encode(ended, indent=2))
    with suppress(Refused):
        files.remove(folder(fam, "open") / _name(contract.id))
    return ended


def deliver(writer: Writer, reference: str, text: str) -> Contract:
    contract = find(writer.fam, reference)
    codec.check_value(text, "delivery")
    if contract.receiver not in ("", writer.name):
        raise Refused(f"Only its receiver, {contract.receiver}, can deliver contract {contract.label}.")
    if not text.strip():
        raise Refused("The delivery is empty.", remedy="Say what was done, and where it is.")
    delivered = _close(writer, contract, status=CONSUMED, delivery=text)
    _tell(writer, delivered, "deliver", f"delivered “{contract.summary}”: {headline(text, 500)}")
    return delivered


def cancel(writer: Writer, reference: str) -> Contract:
    contract = find(writer.fam, reference)
    if writer.name not in (contract.giver, OPERATOR):
        raise Refused(
            f"Only its giver, {contract.giver}, or the operator can cancel contract {contract.label}."
        )
    cancelled = _close(writer, contract, status=CANCELLED)
    _tell(writer, cancelled, "cancel", f"cancelled “{contract.summary}”.")
    return cancelled
