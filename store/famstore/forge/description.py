"""The pull request's title and description. Agents' words there format, mention and close nothing."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from famstore.checkouts import messages
from famstore.drift import dangers
from famstore.fam.handles import Fam
from famstore.pipeline import Change
from famstore.pipeline.blockers import said_on_the_forge
from famstore.text import count, listed, one_line, short

BEGIN, END = (
    "<!-- famtui keeps this part up to date. Write above or below it. -->",
    "<!-- The end of famtui's part. -->",
)
_ROOM = 50_000
"""GitHub takes 65,536 characters, and people may add to ours."""
# A squash copies the description into a commit, where Markdown's escapes count for nothing. So the signs that a
# forge acts on are parted from what follows them, by a space with no width.
_ACTED_ON = (
    r"(?i)[@#!](?=[\w-])|\bGH(?=-\d)|:(?=//)|\bwww(?=\.)|/(?=(?:issues|pulls?)/\d)"
    r"|\[(?=(?:skip|no|ci|actions)[ -])"
)


def inert(fam: Fam, text: str, most: int = 400) -> str:
    plain = one_line(dangers.masked(messages.without_local_paths(fam, text[: most * 4])), most)
    return re.sub(_ACTED_ON, "\\g<0>\u200b", plain)


def _as_markdown(fam: Fam, text: str, most: int = 400) -> str:
    """A pair of backticks is kept, since all that it can do is show its own words as code."""
    pieces = re.split(r"(?<!`)(`[^`<]+`)(?!`)", inert(fam, text, most))
    return "".join(
        each if n % 2 else re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", each).replace("\\<", "&lt;")
        for n, each in enumerate(pieces)
    )


def title(fam: Fam, changes: Sequence[Change], plan: str) -> str:
    first = changes[0].proposal.summary
    if changes[1:] and plan:
        return f"{inert(fam, plan, 180)} ({count(len(changes), 'change')})"
    return inert(fam, first, 180) + f", and {count(len(changes) - 1, 'more change')}" * bool(changes[1:])


def _about(fam: Fam, change: Change) -> Iterator[str]:
    one, safe = change.proposal, partial(_as_markdown, fam)
    if note := one.title.strip().partition("\n")[2].strip():
        yield f"Its author's note: “{safe(note, 1000)}”"
    yield from (
        f"{'⚠️ ' if each.is_a_concern else '✓ ' * (each.mark == '✓')}{safe(each.text)}"
        for each in change.evidence
    )
    for each in [e for e in one.history if e.event in ("commented", "failed")][-5:]:
        answer = "It was answered, or set aside" if each.commit == one.commit else "It was revised after that"
        yield f"{safe(said_on_the_forge(each).rpartition(' pull request ')[0][:-3])}. {answer}."


def body(
    fam: Fam,
    changes: Sequence[tuple[Change, str]],
    closes: Mapping[str, Sequence[int]],
    commands: Sequence[str],
) -> str:
    """Each change comes with its commit. `closes` has the issues of each, by its id."""
    tested = listed((_as_markdown(fam, f"`{each}`", 200) for each in commands), 10)
    what = "this change" if len(changes) == 1 else f"these {len(changes):,} changes, one commit each"
    lines = [
        f"Coding agents made {what}. "
        + (
            f"famtui ran {tested} on the last commit, and that passed."
            if tested
            else "No checks are set, so famtui has run none."
        )
    ]
    room = _ROOM // len(changes)
    for number, (change, commit) in enumerate(changes[: _ROOM // 150], 1):
        one = change.proposal
        reviewed = f", and {listed(one.approvers)} approved it" * bool(one.approvers)
        size = " · +{:,} −{:,}".format(*one.revision.size) if one.revision.size else ""
        whose = _as_markdown(fam, f"{one.guest or one.author} wrote it{reviewed}.", 200)
        own = [
            f"\n### {number}. {_as_markdown(fam, one.summary, min(room // 4, 200))}\n",
            f"{short(commit)}{size} · {whose}\n",
        ]
        for said in _about(fam, change):
            if sum(map(len, own)) + len(said) > room:
                own.append("- …")
                break
            own.append(f"- {said}")
        lines += own
    lines += [f"\nAnd {count(more, 'more change')}."] if (more := len(changes) - _ROOM // 150) > 0 else []
    numbers = sorted({each for change, _ in changes for each in closes.get(change.proposal.id, ())})
    return "\n".join([*lines, "", *(f"Closes #{each}" for each in numbers)]).strip()


def within(existing: str, ours: str) -> str:
    """What people have written around famtui's part is kept."""
    before, begins, rest = existing.partition(BEGIN)
    after = rest.partition(END)[2] if END in rest else f"\n\n{rest}" * bool(rest.strip())
    gap = "\n\n" * bool(before.strip() and not begins)
    return f"{before}{gap}{BEGIN}\n\n{ours}\n\n{END}{after}"
