"""A contract, wherever it was written."""

from msgspec import Struct
from msgspec.structs import asdict

from famstore.disk.codec import Json
from famstore.fam.records import Time, is_own_id
from famstore.text import headline, one_line, short, span

OUTSTANDING, CONSUMED, EXPIRED, CANCELLED = STATUSES = ("outstanding", "consumed", "expired", "cancelled")


class Contract(Struct, frozen=True, kw_only=True):
    id: str
    giver: str
    receiver: str
    """Empty for a request whose addressee can't be told, which then goes to everyone."""
    deadline: Time | None = None
    """None for a request."""
    deliverable: str
    status: str = OUTSTANDING
    issued_at: Time | None = None
    consumed_at: Time | None = None
    consumed_by: str | None = None
    delivery: str | None = None
    file: str | None = None

    @property
    def label(self) -> str:
        return short(self.id) if is_own_id(self.id) else one_line(self.id, 80)

    @property
    def summary(self) -> str:
        return headline(self.deliverable)

    @property
    def time_to_close(self) -> float | None:
        return self.consumed_at - self.issued_at if self.consumed_at and self.issued_at else None

    def is_overdue(self, now: float) -> bool:
        return self.status == OUTSTANDING and self.deadline is not None and self.deadline <= now

    def standing(self, now: float) -> str:
        if self.status != OUTSTANDING:
            return "delivered" if self.status == CONSUMED else self.status
        if self.deadline is None:
            return "no deadline"
        return (
            f"overdue {span(now - self.deadline)}"
            if self.is_overdue(now)
            else f"{span(self.deadline - now)} left"
        )

    def as_json(self, now: float) -> Json:
        return asdict(self) | {"overdue": self.is_overdue(now), "time_to_close": self.time_to_close}


class Problem(Struct, frozen=True):
    file: str
    cause: str


def soonest_first(contract: Contract) -> tuple[bool, float, str]:
    return contract.status != OUTSTANDING, contract.deadline or float("inf"), contract.id
