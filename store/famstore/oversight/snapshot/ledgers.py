"""The part of a snapshot that is folded from logs: proposals, claims, contracts and alerts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from famstore.checks import claims
from famstore.checks.claims import Claim
from famstore.contracts import book
from famstore.contracts.scanning import Scan, Scanner
from famstore.drift import alerts, scoring
from famstore.drift.alerts import Alert
from famstore.errors import Damaged
from famstore.fam.handles import Fam
from famstore.fam.ledger import Ledger
from famstore.fam.settings import Settings
from famstore.notes import note
from famstore.oversight.snapshot.damage import DamageList
from famstore.proposals import logs
from famstore.proposals.fold import OPEN, Proposal

T = TypeVar("T")


def _report(damage: DamageList, log: Ledger[Any], folded: object) -> None:
    if isinstance(folded, Proposal) and folded.state == OPEN:  # its gate is shut until each is set aside
        for line, cause in list(folded.unreadable.items())[:1]:
            damage.add(log.path, cause, line=line)
    elif cause := folded.damage if isinstance(folded, Proposal) else log.damage:
        damage.add_log(log.path, cause, 1)


class Ledgers:
    """Kept between looks, it folds a log again only when that has changed."""

    def __init__(self, fam: Fam, damage: DamageList | None = None) -> None:
        self.scanner = Scanner()
        self._fam = fam
        self._damage = damage
        self._folded: dict[Path, tuple[Ledger[Any], object, Any]] = {}

    def _fold(self, fresh: Ledger[Any], fold: Callable[[Ledger[Any]], T]) -> T:
        log, events, folded = self._folded.get(fresh.path, (fresh, None, None))
        if log.events() is not events or log.damage:
            self._folded[log.path] = (log, log.events(), folded := fold(log))
        if self._damage:
            _report(self._damage, log, folded)
        result: T = folded
        return result

    def proposals(self, *, ended: bool = False, most: int = 2**31) -> tuple[Proposal, ...]:
        found = (
            self._fold(logs.ledger(self._fam, i), logs.read) for i in logs.ids(self._fam, ended=ended)[-most:]
        )
        return tuple(proposal for proposal in found if proposal and (proposal.state == OPEN) != ended)

    def claims(self) -> tuple[Claim, ...]:
        return self._fold(claims.ledger(self._fam), lambda log: claims.fold(log.events()))

    def alerts(self) -> tuple[Alert, ...]:
        fam = self._fam
        self._fold(note.ledger(fam), lambda log: None)  # these two are read only for their damage
        try:
            if scoring.own_anchors(fam).exists():
                scoring.of_fam(fam)
        except Damaged as damage:
            if self._damage:
                self._damage.add_log(scoring.own_anchors(fam), str(damage.__cause__), 0)
        each = (
            self._fold(alerts.ledger(fam, actor), lambda log: alerts.fold(log.events()))
            for actor in alerts.actors(fam)
        )
        return tuple(alert for found in each for alert in found)

    def contracts(self, settings: Settings) -> Scan:
        return book.live(self._fam, self.scanner, settings.contracts.folders)

    def folders(self) -> list[Path]:
        return [logs.folder(self._fam), book.folder(self._fam, "open"), self._fam.own / "drift"]
