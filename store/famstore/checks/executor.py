"""What an executor of checks is given and gives back, and the one that runs them on this machine."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from famstore.checkouts import scratch
from famstore.checkouts.scratch_checkout import ScratchCheckout
from famstore.checks import reports
from famstore.execution import CarryOn, Result
from famstore.fam import settings
from famstore.fam.handles import Fam
from famstore.fam.repo import Checkout


class Order(NamedTuple):
    """The set-up, and then these commands in turn until one fails, in a scratch checkout of one commit."""

    source: Checkout
    """A repo that has it."""
    commit: str
    commands: Sequence[str]
    to_the_end: bool = False
    """It goes on past a failure."""


class Ran(NamedTuple):
    results: list[Result]
    """A set-up command that fails is the only one."""
    tests: reports.Tests


def run(fam: Fam, order: Order, carry_on: CarryOn, follow: Callable[[str], None] | None = None) -> Ran:
    """`follow` is given the latest output, now and then. Raises `Interrupted` if `carry_on` ends it."""
    patterns = settings.load(fam).reports
    with scratch.folder() as folder:
        checkout = ScratchCheckout(fam, order.source, folder, order.commit)
        checkout.follow = follow
        if failed := checkout.check_out(carry_on):
            return Ran([failed], {})
        reports.clear(checkout.top, patterns)
        results: list[Result] = []
        for command in order.commands:
            if all(each.passed or (order.to_the_end and not each.timed_out) for each in results):
                results.append(checkout.run(command))
        return Ran(results, reports.read(checkout.top, patterns))
