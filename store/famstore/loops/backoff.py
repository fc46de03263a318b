"""What a run's outcome means for the next: how long to wait, and whether the mail is to blame.

Each is a pure function of the loop's status.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from famstore.fam.settings import LoopSettings
from famstore.loops import outcomes
from famstore.loops.quota_resets import reset_time
from famstore.loops.status import BACKING_OFF, QUOTA, WAITING, Status

HOUR = 3600.0
_LONGEST_BACK_OFF = 900.0
_AFRESH_EVERY = 7


def after_success(status: Status, now: float) -> Status:
    return Status(
        state=WAITING,
        since=now,
        successes=status.successes + 1,
        wakes=status.wakes,
        suspects=status.suspects,
        resumed=status.resumed,
        payer=status.payer,
        resets_at=status.resets_at,
    )


def after_failure(
    status: Status, outcome: outcomes.Outcome, timed_out: bool, limits: LoopSettings, now: float
) -> Status:
    limited = outcome.cause in (outcomes.QUOTA, outcomes.BILLING, outcomes.OVERAGE)
    back_off = min(limits.retry_after * 2 ** min(status.failures, 20), _LONGEST_BACK_OFF)
    unstated = limits.quota_wait if outcome.cause == outcomes.QUOTA else back_off
    stated = (
        outcome.resets_at if outcome.resets_at > now else reset_time(outcome.words, now) if limited else None
    )
    # A program that keeps saying "in 2 s" is wrong, and each try may cost something.
    next_try = now + unstated if stated is None else max(stated, now + back_off * (status.failures >= 3))
    return replace(
        status,
        state=QUOTA if limited else BACKING_OFF,
        since=now,
        next_try=next_try,
        reason=outcome.words,
        cause=outcome.cause,
        remedy=outcome.remedy,
        may_be_the_mail=outcome.may_be_the_mail,
        failures=status.failures + 1,
        troubled_since=status.troubled_since if status.failures else now,
        timed_out=timed_out,
        run_pid=0,
    )


def counts_against(status: Status, message_id: str) -> bool:
    """Only if the program has worked since this message last failed, so that no outage parks mail."""
    if message_id in status.suspects:
        return status.successes > status.suspects[message_id]
    return status.successes > 0 and not status.failures


def suspecting(status: Status, ids: Sequence[str]) -> Status:
    others = {each: seen for each, seen in status.suspects.items() if each not in ids}
    return replace(status, suspects=others | dict.fromkeys(ids, status.successes))


def starts_afresh(status: Status) -> bool:
    """A failed prompt stays in its conversation, and may be what fails every run after it."""
    return status.cause == outcomes.OTHER and status.failures % _AFRESH_EVERY == 0 and not status.timed_out


def shifted(status: Status, seconds: float) -> Status:
    """With every time moved as the clock was, so that no wait outlasts its length."""
    moved = {
        name: at + seconds
        for name in ("since", "next_try", "troubled_since")
        if (at := getattr(status, name))
    }
    return replace(status, wakes=tuple(at + seconds for at in status.wakes), **moved)
