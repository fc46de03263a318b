"""What one run has used and cost, from figures that may be its whole conversation's.

A price that the program doesn't give is estimated from genai-prices' bundled data. One that nobody knows is None.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from famstore.runs.events import Used


class Mark(Struct, frozen=True):
    """A conversation's running totals at the end of a run."""

    conversation: str = ""
    tokens_in: int = 0
    tokens_cached: int = 0
    tokens_out: int = 0
    cost_usd: float = 0


class Reading(NamedTuple):
    tokens_in: int | None = None
    tokens_out: int | None = None
    cost_usd: float | None = None
    cost_estimated: bool = False


def price(used: Used) -> float | None:
    from genai_prices import Usage, calc_price

    with suppress(LookupError, ValueError):
        usage = Usage(
            input_tokens=used.tokens_in,
            cache_read_tokens=used.tokens_cached,
            cache_write_tokens=used.tokens_stored,
            output_tokens=used.tokens_out,
        )
        return float(calc_price(usage, model_ref=used.model).total_price)
    return None


def _estimated(each: Sequence[Used]) -> Reading:
    if not each:
        return Reading()
    prices = [price(used) for used in each if used.tokens_in or used.tokens_out]
    cost = None if None in prices else round(sum(filter(None, prices)), 6)
    return Reading(sum(u.tokens_in for u in each), sum(u.tokens_out for u in each), cost, bool(cost))


def mark(conversation: str, final: Sequence[Used]) -> Mark | None:
    for used in (used for used in final[-1:] if used.running_total):
        tokens_in, tokens_out = used.all_tokens or (used.tokens_in, used.tokens_out)
        return Mark(conversation, tokens_in, used.tokens_cached, tokens_out, used.cost_usd or 0)
    return None


def _by_its_own_price(used: Used, total: float, before: Mark | None) -> Reading:
    own = (used.tokens_in, used.tokens_out)
    if before is None:  # it takes its share of the whole conversation's
        if not (used.all_tokens and sum(used.all_tokens)):
            return _estimated([used])
        share = min(sum(own) / sum(used.all_tokens), 1)
        return Reading(*own, round(total * share, 6), share < 1)
    if total < before.cost_usd or (used.all_tokens and used.all_tokens[0] - before.tokens_in < own[0]):
        before = Mark()  # the program has begun to count again
    if used.all_tokens:  # those have its helpers' calls too
        own = (
            max(used.all_tokens[0] - before.tokens_in, own[0]),
            max(used.all_tokens[1] - before.tokens_out, own[1]),
        )
    return Reading(*own, round(total - before.cost_usd, 6))


def reading(so_far: Sequence[Used], final: Sequence[Used], before: Mark | None) -> Reading:
    """`so_far` is this run's own count, and `final` what the program said at its end.

    `before` is None if the conversation has been used since its last mark.
    """
    if not final or not (last := final[-1]).running_total:
        return _estimated(final if any(used.tokens_in for used in final) else so_far or final)
    if last.running_total == "cost":
        return _estimated([last]) if last.cost_usd is None else _by_its_own_price(last, last.cost_usd, before)
    if so_far or before is None:
        return _estimated(so_far)
    before = before if last.tokens_in >= before.tokens_in else Mark()
    own = (
        last.tokens_in - before.tokens_in,
        last.tokens_cached - before.tokens_cached,
        last.tokens_out - before.tokens_out,
    )
    return _estimated([Used(*own, model=last.model)])
