"""How a run ended, and the wording by which programs tell one failure from another.

Only a program's own error is matched against the wording, and a phrase that the mail also holds proves nothing.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

DONE = ""
QUOTA, BILLING, LOGIN, OUTAGE, SETUP = "quota", "billing", "login", "outage", "setup"
OVERAGE = "overage"
"""Its subscription is used up, and would go on as paid usage."""
BUSY = "busy"
"""Its conversation is open elsewhere."""
CONVERSATION = "conversation"
"""Its conversation is full or gone."""
STOPPED, OTHER = "stopped", "other"

UNAVAILABLE = (QUOTA, BILLING, LOGIN, OUTAGE, SETUP, BUSY, OVERAGE)
NEEDS_A_PERSON = (BILLING, LOGIN, SETUP, OVERAGE)

Wording = Sequence[tuple[str, str]]
"""Causes, each with a pattern. The first that matches counts."""
COMMON_WORDING: Wording = (
    (BILLING, r"credit balance is too low|spend(?:ing)? (?:limit|cap)|specified API usage limits"),
    (BILLING, r"Quota exceeded\. Check your plan and billing|out of credits"),
    (
        QUOTA,
        r"You['’]ve (?:hit|reached) your [\w'’ -]{0,40}limit|(?:usage|rate)[ _]limit (?:exceeded|reached)",
    ),
    (QUOTA, r"Request rejected \(429\)|status:? 429|(?<!disk )quota exceeded|exceeded your current quota"),
    (QUOTA, r"exhausted your (?:daily quota|capacity)|Resource has been exhausted"),
    (
        LOGIN,
        r"not logged in|please (?:run /login|log in again|sign in again)|invalid API key|API key not valid",
    ),
    (LOGIN, r"incorrect API key|invalid x-api-key|API key is missing"),
    (
        OUTAGE,
        r"connection (?:error|refused|reset|failed)|fetch failed|request timed out|overloaded|at capacity",
    ),
    (OUTAGE, r"\b(?:ECONNREFUSED|ECONNRESET|ENOTFOUND|EAI_AGAIN|ETIMEDOUT)\b|network is unreachable"),
)


class Outcome(Struct, frozen=True):
    cause: str = DONE
    words: str = ""
    """Why it is not done, in the program's words where it gave any."""
    remedy: str = ""
    is_a_guess: bool = False
    """The cause was read from a command's output, which may be about the mail's work and not about the command."""
    resets_at: float = 0
    """When its limit does, if the program says so apart from its words."""

    @property
    def may_be_the_mail(self) -> bool:
        return self.cause == OTHER or self.is_a_guess


def recognise(error: str, mail: str, wording: Wording = ()) -> tuple[str, str] | None:
    """The cause that an error's wording shows, and the line that shows it."""
    for cause, pattern in (*wording, *COMMON_WORDING):
        for match in re.finditer(pattern, error, re.IGNORECASE):
            if match[0].lower() not in mail.lower():
                start = max(error.rfind("\n", 0, match.start()) + 1, match.start() - 100)
                return cause, error[start:].partition("\n")[0]
    return None


def of_http_status(status: int) -> str | None:
    return {401: LOGIN, 402: BILLING, 403: LOGIN, 408: OUTAGE, 429: QUOTA}.get(
        status, OUTAGE if status >= 500 else None
    )
