"""Names of actors, groups and sessions. A valid name is always a safe folder name."""

import re
from collections.abc import Iterable

from famstore.errors import Refused
from famstore.text import one_line

OPERATOR = "operator"
RESERVED = frozenset({"tmp", "tasks", "sessions", "all"})
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def is_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def is_actor_name(name: str) -> bool:
    return is_name(name) and name.lower() not in RESERVED


def check_name(name: str, what: str) -> str:
    if not is_name(name):
        raise Refused(
            f"{one_line(name, 70)!r} is not a valid {what} name.",
            remedy="Use 1 to 64 letters, digits, hyphens and underscores.",
        )
    return name


def check_actor_name(name: str) -> str:
    if not is_actor_name(check_name(name, "actor")):
        raise Refused(f"{name!r} is reserved, and is no actor's name.", remedy="Use an agent's name.")
    return name


def check_case(name: str, others: Iterable[str]) -> None:
    """Two names that differ only in case would be one folder on macOS."""
    for other in others:
        if other != name and other.lower() == name.lower():
            raise Refused(f"{name!r} differs from {other!r} only in case.", remedy=f"Did you mean {other}?")


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    by_lower = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(name.lower()[:64], by_lower, n=1, cutoff=0.6)
    return by_lower[matches[0]] if matches else None


def suggestion(name: str, candidates: Iterable[str], otherwise: str) -> str:
    near = nearest(name, candidates)
    return f"Did you mean {near}?" if near else otherwise
