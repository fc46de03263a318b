"""The part of a snapshot that is folded from logs: proposals, claims, contracts and alerts."""

from itertools import chain
from pathlib import Path
from typing import TypeVar

from famstore.checks import claims
from famstore.checks.claims import Doubts
from famstore.contracts import book
from famstore.contracts.scanning import Scan, Scanner
from famstore.drift import alerts, scoring
from famstore.drift.alerts import Alert, Current
from famstore.errors import Damaged
from famstore.fam.folding import Folded
from famstore.fam.handles import Fam
from famstore.fam.settings import Settings
from famstore.notes import note
from famstore.oversight.snapshot.damage import DamageList
from famstore.proposals import logs
from famstore.proposals.fold import OPEN, Proposal

T = TypeVar("T", Doubts, Current, note.Soundness)


class Ledgers:
    """Kept between looks, it folds a log again only when that has changed."""

    def __init__(self, fam: Fam, damage: DamageList) -> None:
        self._scanner = Scanner(fam)
        self._fam = fam
        self._damage = damage
        self.reader = logs.Reader(fam)
        self._claims, self._notes = claims.doubts(fam), note.soundness(fam)
        self._alerts: dict[str, Folded[Current]] = {}

    def _proposal(self, proposal_id: str) -> Proposal | None:
        log, found = self.reader.read(proposal_id)
        if found and found.state == OPEN:  # its gate is shut until each is set aside
            for line, cause in list(found.unreadable.items())[:1]:
                self._damage.add(log.path, cause, line=line)
        elif cause := (found or log).damage:
            self._damage.add_log(log.path, cause, 1)
        return found

    def proposals(self) -> tuple[Proposal, ...]:
        unended = logs.ids(self._fam, ended=False)
        return tuple(one for one in map(self._proposal, unended) if one and one.state == OPEN)

    def _read(self, log: Folded[T], kind: type[T]) -> T:
        try:
            state = log.read()
        except Damaged as damage:
            state = kind(damage=damage.cause)
        if state.damage:
            self._damage.add_log(log.path, state.damage, 1)
        return state

    def claims(self) -> Doubts:
        return self._read(self._claims, Doubts)

    def alerts(self) -> tuple[Alert, ...]:
        fam = self._fam
        self._read(self._notes, note.Soundness)  # these two are read only for their damage
        try:
            if scoring.own_anchors(fam).exists():
                scoring.of_fam(fam)
        except Damaged as damage:
            self._damage.add_log(scoring.own_anchors(fam), str(damage.__cause__), 0)
        self._alerts = {
            actor: self._alerts.get(actor) or alerts.currents(fam, actor) for actor in alerts.actors(fam)
        }
        return tuple(chain.from_iterable(self._read(log, Current).alerts for log in self._alerts.values()))

    def contracts(self, settings: Settings) -> Scan:
        return book.live(self._fam, self._scanner, settings.contracts.folders)

    def folders(self) -> list[Path]:
        return [logs.folder(self._fam), book.folder(self._fam, "open"), self._fam.own / "drift"]
