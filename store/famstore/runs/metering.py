"""What one run has used and cost, from figures that may be its whole conversation's.

A price that the program doesn't give is estimated from genai-prices' bundled data. One that nobody knows is None.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from famstore.runs.events import Used

_SMALL_REQUEST = 30_000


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


def price(used: Used, at: float) -> float | None:
    """At the rates of that time, since a model's price can change by the date or the hour."""
    from genai_prices import Usage, calc_price

    with suppress(LookupError, ValueError):
        usage = Usage(
            input_tokens=used.tokens_in,
            cache_read_tokens=used.tokens_cached,
            cache_write_tokens=used.tokens_stored,
            output_tokens=used.tokens_out,
        )
        when = datetime.fromtimestamp(at, UTC)
        return float(calc_price(usage, model_ref=used.model, genai_request_timestamp=when).total_price)
    return None


def _price_of_many(used: Used, at: float) -> float | None:
    """A dearer tier is for one large request, and a sum of requests does not reach it."""
    if used.tokens_in <= _SMALL_REQUEST:
        return price(used, at)
    fresh = used.tokens_in - used.tokens_cached - used.tokens_stored
    parts = {
        Used(_SMALL_REQUEST): fresh,
        Used(_SMALL_REQUEST, tokens_cached=_SMALL_REQUEST): used.tokens_cached,
        Used(_SMALL_REQUEST, tokens_stored=_SMALL_REQUEST): used.tokens_stored,
        Used(tokens_out=_SMALL_REQUEST): used.tokens_out,
    }
    rates = [
        (price(replace(unit, model=used.model), at), tokens) for unit, tokens in parts.items() if tokens > 0
    ]
    known = [rate * tokens / _SMALL_REQUEST for rate, tokens in rates if rate is not None]
    return sum(known) if len(known) == len(rates) else None


def _estimated(at: float, requests: Sequence[Used], sums: Sequence[Used] = ()) -> Reading:
    if not (each := (*requests, *sums)):
        return Reading()
    prices = [
        (price(used, at) if used.cost_usd is None else used.cost_usd)
        for used in requests
        if used.tokens_in or used.tokens_out
    ]
    prices += [_price_of_many(used, at) for used in sums if used.tokens_in or used.tokens_out]
    cost = None if None in prices else round(sum(filter(None, prices)), 6)
    is_estimated = bool(cost and (sums or any(used.cost_usd is None for used in requests)))
    return Reading(sum(u.tokens_in for u in each), sum(u.tokens_out for u in each), cost, is_estimated)


def _rest(whole: Used, requests: Sequence[Used]) -> Used:
    """What one model's sum has beyond the requests that are known one by one."""
    own = [each for each in requests if each.model == whole.model]
    kinds = ("tokens_in", "tokens_cached", "tokens_out", "tokens_stored")
    return replace(
        whole,
        **{kind: max(getattr(whole, kind) - sum(getattr(each, kind) for each in own), 0) for kind in kinds},
    )


def mark(conversation: str, final: Sequence[Used]) -> Mark | None:
    for used in (used for used in final[-1:] if used.running_total):
        tokens_in, tokens_out = used.all_tokens or (used.tokens_in, used.tokens_out)
        return Mark(conversation, tokens_in, used.tokens_cached, tokens_out, used.cost_usd or 0)
    return None


def _by_its_own_price(used: Used, total: float, before: Mark | None, at: float) -> Reading:
    own = (used.tokens_in, used.tokens_out)
    if before is None:  # it takes its share of the whole conversation's
        if not (used.all_tokens and sum(used.all_tokens)):
            return _estimated(at, (), [used])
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


def reading(so_far: Sequence[Used], final: Sequence[Used], before: Mark | None, at: float) -> Reading:
    """`so_far` has this run's own requests, and `final` what the program said at its end.

    `before` is None if the conversation has been used since its last mark. Estimates use the prices at `at`.
    """
    if not final or not (last := final[-1]).running_total:
        models = {used.model for used in final if used.tokens_in}
        requests = [each for each in so_far if not models or each.model in models]
        return _estimated(at, requests, [_rest(used, requests) for used in final])
    if last.running_total == "cost":
        return (
            _estimated(at, (), [last])
            if last.cost_usd is None
            else _by_its_own_price(last, last.cost_usd, before, at)
        )
    if so_far or before is None:
        return _estimated(at, so_far)
    before = before if last.tokens_in >= before.tokens_in else Mark()
    own = (
        last.tokens_in - before.tokens_in,
        last.tokens_cached - before.tokens_cached,
        last.tokens_out - before.tokens_out,
    )
    return _estimated(at, (), [Used(*own, model=last.model)])
