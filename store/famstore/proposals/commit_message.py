"""The message and the author of a change's one commit."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from famstore import git
from famstore.checkouts import messages
from famstore.checks import commits
from famstore.errors import Refused
from famstore.fam.handles import Fam
from famstore.fam.names import OPERATOR
from famstore.proposals.fold import Event, Proposal
from famstore.tasks import task
from famstore.text import sanitise

REVIEWED = "Reviewed-commit"
_OURS = re.compile(
    rf"^((Reviewed-by|{REVIEWED})\s*:.*|Agent\s*: *[\w-]+|Task\s*: *[0-9a-f]{{32}}) *$\n?", re.I | re.M
)
_TRAILERS = re.compile(r"\n\n([\w-]+: .*(\n|$))+\Z")
_LONGEST = 20_000
_CLOSES = (
    r"(?i)\b(?P<verb>(?:close|resolve)[sd]?|fix(?:e[sd])?|reopen(?:s|ed)?)(?P<gap>\s*:?\s*)"
    r"(?P<issue>(?:[\w.-]+/[\w.-]+)?[#!]\d+|GH-\d+|https?://\S+/(?:issues|pulls?)/\d+)"
)


class _Commit(NamedTuple):
    name: str
    email: str
    date: str
    message: str


def _commits(top: Path, revision: Event) -> list[_Commit]:
    """Oldest first, less merges."""
    listing = ("log", "-z", "--no-merges", "--reverse", "--date=raw", "--format=%an%n%ae%n%ad%n%B")
    found = git.fields(top, *listing, revision.commit, f"^{revision.base}", "--")
    return [_Commit(*f"{entry}\n".split("\n", 3)) for entry in found]


def author(top: Path, proposal: Proposal) -> dict[str, str]:
    """As git's variables."""
    first = next((each for each in _commits(top, proposal.revision) if each.name), None)
    facts = {"NAME": first.name, "EMAIL": first.email, "DATE": f"@{first.date}"} if first else {}
    return {f"GIT_AUTHOR_{key}": value for key, value in facts.items()}


def authors_text(fam: Fam, proposal: Proposal) -> str:
    """Its one commit's message; or, if it has several or was given a new title, its title and their trailers."""
    top = commits.home(fam)
    revision = next(each for each in reversed(proposal.revisions) if each.text or not each.resolves)
    own = _commits(top, revision)
    if proposal.guest and own:
        return own[0].message
    is_a_title = (
        len(own) != 1 or not own[0].message.strip() or (revision.event == "revised" and revision.text)
    )
    said = sanitise(proposal.title if is_a_title else own[0].message)[:_LONGEST].strip()
    subject, gap, body = messages.publishable(fam, said).partition("\n")
    kind = messages.conventional_type(each.message for each in own)
    text = messages.for_change(top, subject + gap + _OURS.sub("", body), kind, is_a_title=bool(is_a_title))
    blocks = (_TRAILERS.search(sanitise(each.message)[:_LONGEST].strip()) for each in own if is_a_title)
    theirs = _OURS.sub("", messages.publishable(fam, "".join(block[0] for block in blocks if block)))
    whole = _ending_in(text, [line for line in dict.fromkeys(theirs.split("\n")) if line not in text])
    return whole if proposal.author == OPERATOR else _closing_only_its_own(fam, whole, proposal)


def _closing_only_its_own(fam: Fam, text: str, proposal: Proposal) -> str:
    """A forge closes the issue that a commit says it fixes. That stands if the operator named it, as the task."""
    named = set[str]()
    for task_id in proposal.tasks if re.search(_CLOSES, text) else ():
        with suppress(Refused):
            if not (one := task.find(fam, task_id)).added_by:
                is_an_issue = one.label.startswith("#")
                named.update(re.findall(r"#\d+", one.label if is_an_issue else str(one.payload.get("text"))))
    return re.sub(
        _CLOSES, lambda m: m[0] if m["issue"] in named else f"{m['verb']}{m['gap']}issue {m['issue']}", text
    )


def _ending_in(text: str, trailers: list[str]) -> str:
    text = text.rstrip()
    return (text + ("\n" if _TRAILERS.search(text) else "\n\n") + "\n".join(trailers)).rstrip()


def with_trailers(text: str, proposal: Proposal) -> str:
    trailers = [
        *[f"Agent: {proposal.author}"] * (not proposal.guest),
        *(f"Reviewed-by: {name}" for name in proposal.approvers),
        *(f"Task: {each}" for each in proposal.tasks),
        f"{REVIEWED}: {proposal.commit[:40]}",  # a longer one would pass some hooks' limit for a line
    ]
    return _ending_in(text, trailers)
