"""Adding runs up. A sum says whether it is estimated, and whose cost it lacks."""

from collections.abc import Iterable

from msgspec import Struct

from famstore.runs.payers import SUBSCRIPTION
from famstore.runs.record import Record
from famstore.text import count, listed


def money(usd: float | None, estimated: bool = False) -> str:
    if usd is None:
        return "unknown"
    return f"{'~' * estimated}${usd:,.{3 if 0 < usd < 0.1 else 2}f}" if not 0 < usd < 0.0005 else "<$0.001"


def tokens(number: int | None) -> str:
    if number is None or number < 10_000:
        return "" if number is None else f"{number:,}"
    return f"{number / 1e3:.0f}k" if number < 999_500 else f"{number / 1e6:.1f}M"


class Total(Struct, frozen=True):
    runs: int = 0
    commits: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    cost_usd: float | None = None
    cost_estimated: bool = False
    unknown: tuple[str, ...] = ()
    """The agents who had a run whose cost is not in the sum."""
    covered_usd: float = 0
    """The part of the cost that a subscription covers, so that it is not billed."""

    @property
    def cover(self) -> str:
        """Words that follow the cost."""
        if not self.covered_usd:
            return ""
        part = "" if self.covered_usd == self.cost_usd else f"{money(self.covered_usd)} of it "
        return f" at API prices, {part}covered by your subscription"

    @property
    def cost(self) -> str:
        return money(self.cost_usd, self.cost_estimated) + "+" * bool(
            self.unknown and self.cost_usd is not None
        )

    @property
    def cost_in_words(self) -> str:
        """For where no heading says that it is a cost."""
        return (
            "cost unknown" if self.cost_usd is None else self.cost + " at API prices" * bool(self.covered_usd)
        )

    def in_words(self) -> str:
        if self.cost_usd is None:
            return f"{count(self.runs, 'run')}, cost unknown"
        lacking = f", and an unknown cost for {listed(self.unknown)}" if self.unknown else ""
        return f"{count(self.runs, 'run')}, {money(self.cost_usd, self.cost_estimated)}{self.cover}{lacking}"


def total(runs: Iterable[Record], *, by_task: bool = False) -> Total:
    """`by_task` gives each run's share, where it worked on several."""
    shares = [(run, 1 / len(run.tasks) if by_task else 1) for run in runs]
    costs = [run.cost_usd * share for run, share in shares if run.cost_usd is not None]
    return Total(
        len(shares),
        sum(len(run.commits) for run, _ in shares),
        round(sum((run.tokens_in or 0) * share for run, share in shares)),
        round(sum((run.tokens_out or 0) * share for run, share in shares)),
        round(sum(costs), 6) if costs else None,
        any(run.cost_estimated for run, _ in shares),
        tuple(
            sorted(
                {
                    r.actor
                    for r, _ in shares
                    if r.cost_usd is None and (r.tokens_in or not r.program or r.state == "done")
                }
            )
        ),
        round(sum((run.cost_usd or 0) * share for run, share in shares if run.paid_by == SUBSCRIPTION), 6),
    )


def by_agent(runs: Iterable[Record]) -> dict[str, Total]:
    groups: dict[str, list[Record]] = {}
    for run in runs:
        groups.setdefault(run.actor, []).append(run)
    return {actor: total(groups[actor]) for actor in sorted(groups)}


def by_task(runs: Iterable[Record]) -> dict[str, tuple[str, Total]]:
    """Each task's summary and total, by its id."""
    groups: dict[str, list[Record]] = {}
    for run in runs:
        for task_id in run.tasks:
            groups.setdefault(task_id, []).append(run)
    return {task_id: (each[0].tasks[task_id], total(each, by_task=True)) for task_id, each in groups.items()}
