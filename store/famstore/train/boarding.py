"""Lines up what is waiting on top of the train. A change that can't be applied is passed over."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from famstore.checkouts.sideclone import CannotCommit, HookRefusal
from famstore.errors import Interrupted
from famstore.fam.handles import Operator
from famstore.pipeline import Change, needs
from famstore.proposals import logs
from famstore.proposals.fold import Proposal
from famstore.train.line import Conflict, Line
from famstore.train.tests import in_words

_RETRY_AFTER, _RED_RETRY_AFTER, _SLOW = 30.0, 1800.0, 30.0
Refusal = Conflict | HookRefusal


class Link(NamedTuple):
    change: Change
    parent: str
    commit: str


class Hold(NamedTuple):
    """Why a change can't be judged, through no known fault of its own."""

    cause: str
    output: str
    terms: tuple[str, str]
    """Its commit and the settings' fingerprint. It is tried again when either changes."""
    onto: str
    """And when what it would go on top of is no longer this, unless this is empty."""
    until: float


def _terms(change: Change) -> tuple[str, str]:
    return change.proposal.commit, change.context.settings.checks_fingerprint


class Boarding:
    """Kept between turns, it makes a commit again only when what is beneath that has changed."""

    def __init__(self, operator: Operator, refuse: Callable[[Change, Refusal], None]) -> None:
        self._operator, self._refuse = operator, refuse
        self._made: dict[tuple[str, str, str], str | Refusal] = {}
        self._holds: dict[str, Hold] = {}
        self.held: dict[str, Hold] = {}
        """By id, those that the last line passed over."""

    def hold(self, change: Change, cause: str, output: str, onto: str, *, is_lasting: bool) -> None:
        until = time.monotonic() + (_RED_RETRY_AFTER if is_lasting else _RETRY_AFTER)
        self._holds[change.proposal.id] = self.held[change.proposal.id] = Hold(
            cause, output, _terms(change), onto, until
        )

    def was_held(self, change: Change) -> bool:
        """Lately, and with the same commit and settings."""
        hold = self._holds.get(change.proposal.id)
        return bool(hold and hold.terms == _terms(change) and time.monotonic() < hold.until)

    def _is_held(self, change: Change, *onto: str) -> bool:
        if self.was_held(change) and (hold := self._holds[change.proposal.id]).onto in ("", *onto):
            self.held[change.proposal.id] = hold
        return change.proposal.id in self.held

    def _commit(self, line: Line, change: Change, parent: str) -> str:
        if not (tree := line.tree_with(one := change.proposal, parent)):
            return parent
        if not (message := one.message):
            message = line.message(one, tree, parent, hooks=not change.is_aboard)
            with logs.changing(self._operator, one.id) as (_, log):
                log.append(logs.event(self._operator, "prepared", commit=one.commit, text=message))
        return line.commit(one, tree, parent, message)

    def _apply(self, line: Line, change: Change, parent: str) -> str | Refusal | None:
        began = time.monotonic()
        try:
            return self._commit(line, change, parent)
        except (Conflict, HookRefusal) as refusal:
            return refusal
        except (Interrupted, CannotCommit):
            raise
        except Exception as error:
            is_slow = time.monotonic() - began > _SLOW
            self.hold(change, in_words(error), "", "" if is_slow else parent, is_lasting=is_slow)
        return None

    def line_up(
        self,
        line: Line,
        start: str,
        aboard: Iterable[Proposal],
        waiting: Iterable[Change],
        *,
        is_firm: bool,
        alone: bool,
    ) -> list[Link]:
        """`start` has the changes in `aboard`, and is the stored train if it `is_firm`. With `alone`, one goes.

        A refusal of its files counts only against a firm start, since what is before it in the line may yet fail.
        """
        links, made, placed = (
            list[Link](),
            dict[tuple[str, str, str], str | Refusal](),
            {one.id for one in aboard},
        )
        self.held = {}
        for change in waiting:
            one, parent = change.proposal, links[-1].commit if links else start
            is_a_second_try = not change.may_board and one.returned and one.returned.results
            if self._is_held(change, start, parent) or (links and (alone or is_a_second_try)):
                continue
            if any(need.id not in placed for need in needs.of(one, change.context)):
                continue
            found = self._made.get(key := (parent, one.id, one.commit)) or self._apply(line, change, parent)
            made |= {key: found} if found else {}
            if isinstance(found, str):
                links.append(Link(change, parent, found))
                placed.add(one.id)
                alone = alone or bool(is_a_second_try)
            elif found and (
                (is_firm and not links) or (isinstance(found, HookRefusal) and found.hook == "commit-msg")
            ):
                del made[key]
                self._refuse(change, found)
        if links:
            line.export(links[-1].commit)
        self._made = made
        return links
