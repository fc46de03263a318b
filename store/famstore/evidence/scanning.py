"""What can be seen in a change's diff and its author's words, with nothing run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from famstore import git
from famstore.disk import codec
from famstore.drift import dangers
from famstore.evidence import caveats, files, paths
from famstore.evidence.observation import Observation, named
from famstore.evidence.paths import Role
from famstore.fam.settings import Settings

_LARGE, _MOST_SEARCHED = 5_000_000, 500_000
_STUB = (
    r"\b(TODO|FIXME)\b|raise NotImplemented|\b(todo|unimplemented)!\(|NotImplementedException"
    r"|(?i:(throw|panic|raise|echo|errors\.New)\b.{0,40}\b(not (yet )?|un)implemented)|^ *def .*:\n? *pass$"
)
_SKIP = (
    r"\bmark\.(skip|xfail)|pytest\.(skip|xfail|importorskip)\(|unittest\.(skip|expectedFailure)|\b[sS]kipTest\b"
    r"|\b(it|test|describe|suite|t|this)\.(skip|only|todo)\b|\bx(it|describe|test)\(|\b(skip|todo|only): *true"
    r"|\.Skip(f|Now)?\(|^// *(go:|\+)build ignore|#\[ignore\b|@(Disabled|Ignore)\b|collect_ignore|--deselect"
)
_INLINE_TEST = r"#\[(\w+::)?test\b|import\.meta\.vitest|^[ \t]*assert(_eq|_ne)?!\("
_A_TEST = r"""(?m)^[ \t]*(?:(?:async +)?(?:def|func|fn) +(\w+)|(?:it|test)\( *['"`](.+?)['"`])"""
_ASSERTION = (
    r"(assert|self\.assert|(await )?expect\(|t\.(Error|Fatal|Fail|assert|equal|is)|require\.|with .*raises)"
)
_CUT_SHORT = (
    r"^[ \t]*(return( None)?;?|if \(?(False|false|0)\b.*|except.*:( *pass)?|.*\bor True) *((#|//).*)?$"
)


class Scan(NamedTuple):
    observations: tuple[Observation, ...]
    loosened: dict[str, bool]
    """The tests that have lost an assertion, by name. True for one that has none left, or a way around them."""


def _lines(data: bytes) -> list[str] | None:
    """None for a binary file."""
    return None if "\0" in (text := codec.decode_text(data, "replace"))[:8000] else text.split("\n")


def _added(before: list[str], after: list[str]) -> str:
    left, found = Counter(before), []
    for line in after:
        left[line] -= 1
        found += [line] * (left[line] < 0)
    return "\n".join(found)


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text[:_MOST_SEARCHED], re.M))


def _signs(role: Role, before: list[str], after: list[str]) -> Iterator[str]:
    added, old, new = _added(before, after), "\n".join(before), "\n".join(after)
    # Another key has the same first line as the one that it replaces.
    has_a_key = dangers.has_a_key(added) or (
        "PRIVATE KEY" in old and dangers.has_a_key(new) and _has(r"^[\w+/]{60,}$", added)
    )
    if has_a_key:
        yield "key"
    elif role is not Role.DEPENDENCIES and any(dangers.secrets(added[:_MOST_SEARCHED])):
        yield "secret"
    if all(re.search(rf"^{sign}{{7}}( |$)", added, re.M) for sign in "<>"):
        yield "conflict_markers"
    if role is Role.CODE:
        yield from ["stub"] * _has(_STUB, added) + ["inline"] * _has(_INLINE_TEST, added)
    if role not in (Role.OTHER, Role.DEPENDENCIES):
        yield from ["skip"] * _has(_SKIP, added)


def _bodies(lines: list[str]) -> dict[str, list[str]]:
    _, *parts = re.split(_A_TEST, "\n".join(lines)[:_MOST_SEARCHED])
    return {a or b: body.split("\n") for a, b, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True)}


def _loosened(before: list[str], after: list[str]) -> Iterator[tuple[str, bool]]:
    old, new = _bodies(before), _bodies(after)
    for name in (name for name in new if old.get(name, new[name]) != new[name]):
        had, has = (
            len(re.findall(rf"(?m)^[ \t]*{_ASSERTION}", "\n".join(each[name]))) for each in (old, new)
        )
        is_plain = (
            _has(rf"{_CUT_SHORT}|^[ \t]*(#|//) *{_ASSERTION}", _added(old[name], new[name])) or had > has == 0
        )
        if is_plain or had > has:
            yield name, is_plain


def _is_binary(top: Path, base: str, commit: str, path: str) -> bool:
    return git.run(top, *git.DIFF, "--numstat", base, commit, *git.literal(path)).startswith("-")


def _words(found: dict[str, list[str]]) -> Iterator[Observation]:
    sentences = {
        "key": "It adds what has the shape of a key, in {}.",
        "conflict_markers": "It has conflict markers in {}.",
        "large_binary": "It adds a binary file of over 5 MB: {}.",
        "secret": "It adds what may be a secret, in {}.",
        "stub": "It adds a stub or a TODO, in {}.",
        "skip": "It adds a skip, in {}.",
    }
    for kind, sentence in sentences.items():
        if found[kind]:
            holds = kind in ("key", "conflict_markers", "large_binary")
            yield Observation(kind, sentence.format(named(found[kind])), holds)
    if found["unread"]:
        yield Observation("secret", f"famtui did not search {named(found['unread'])}, which is over 32 MiB.")


def scan(top: Path, base: str, commit: str, chosen: Settings, title: str = "") -> Scan:
    changed = files.changed(top, base, commit)
    roles, found = paths.roles((one.path for one in changed), chosen), defaultdict[str, list[str]](list)
    loosened: dict[str, bool] = {}
    moved = {one.before.blob for one in changed if not one.after.is_there}
    written = [one for one in changed if one.after.is_a_file and one.after.blob != one.before.blob]
    written = [one for one in written if one.after.blob not in moved]
    pairs = [each for one in written for each in (one.before, one.after)]
    sizes = files.sizes(top, (each.blob for each in pairs if each.is_a_file))
    contents = files.contents(top, (each.blob for each in pairs), sizes)
    for one, before, after in zip(written, contents, contents, strict=True):
        size, lines = sizes.get(one.after.blob, 0), _lines(after)
        if size > files.MOST_BYTES:
            found["large_binary" if _is_binary(top, base, commit, one.path) else "unread"].append(one.path)
        elif lines is None:
            found["large_binary"] += [one.path] * (size > _LARGE)
        else:
            for sign in _signs(roles[one.path], _lines(before) or [], lines):
                found[sign].append(one.path)
            if roles[one.path] is Role.TEST:
                loosened.update(_loosened(_lines(before) or [], lines))
    observations = list(_words(found))
    for verb, is_there in (("deletes", False), ("changes", True)):
        if ci := [
            one.path
            for one in changed
            if one.after.is_there == is_there and paths.matches(one.path, paths.CI)
        ]:
            observations.append(Observation("ci", f"It {verb} CI's configuration: {named(ci)}."))
    if Role.CODE in roles.values() and not any(roles[one.path] is Role.TEST for one in written):
        observations.append(
            Observation("not_compared", "Could not compare: its tests are inside its source files.")
            if found["inline"]
            else Observation("no_test", "No test came with it.")
        )
    messages = git.run(top, "log", "--max-count=50", "--format=%B", commit, f"^{base}", "--")
    if dangers.has_a_key(f"{title}\n{messages}"):
        observations.append(
            Observation("key", "Its title or a commit's message has the shape of a key in it.", True)
        )
    return Scan((*observations, *caveats.found_in(messages)), loosened)
