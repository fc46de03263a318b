"""Commit messages in the manner of the repo, and text made fit to commit."""

import os
import re
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from famstore import git
from famstore.checkouts.hooks import Hooks
from famstore.disk import codec, files
from famstore.drift import dangers
from famstore.errors import Damaged, Refused
from famstore.fam import registry, repo
from famstore.fam.handles import Fam
from famstore.text import UNSAFE, one_line

_TYPES = "build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test"
_CONVENTIONAL = re.compile(rf"({_TYPES})(\([^()]+\))?!?: (?=\S)")
_CONFIGS = ("commitlint.config.", ".commitlintrc", ".cz.", "cz.", "cog.toml", "committed.toml")
_ASKS_FOR_IT = re.compile(r"conventional|commitlint|commitizen|\bfeat\b", re.I)
_WIDTH = 72


def _wants_conventional(top: Path) -> bool:
    if any(name.startswith(_CONFIGS) for name in files.listing(top)):
        return True
    if not (rules := (checkout := repo.checkout_at(top)) and Hooks(checkout).text("commit-msg")):
        return False
    with suppress(Damaged):
        for name in (".pre-commit-config.yaml", "lefthook.yml"):
            rules += codec.decode_text(files.read(top / name) or b"", "replace")
    return bool(_ASKS_FOR_IT.search(rules))


def _lowered(words: str) -> str:
    """An acronym keeps its capitals."""
    return words if words[1:2].isupper() else words[:1].lower() + words[1:]


def _subject(top: Path, plain: str, conventional: str) -> str:
    recent = git.run(top, "log", "--no-merges", "--max-count=40", "--format=%s", "HEAD", "--").splitlines()
    if 2 * sum(bool(_CONVENTIONAL.match(subject)) for subject in recent) >= max(
        len(recent), 1
    ) or _wants_conventional(top):
        return re.sub(r"[,;:.]+(?=…?$)", "", textwrap.shorten(conventional, _WIDTH, placeholder="…"))
    return _lowered(plain) if 2 * sum(subject[:1].islower() for subject in recent) > len(recent) else plain


def for_minutes(top: Path, slug: str) -> str:
    words = f"the minutes of session {one_line(slug)}"
    return _subject(top, f"Add {words}", f"docs: add {words}")


def conventional_type(subjects: Iterable[str]) -> str:
    """The one that best stands for these commits."""
    types = [match[1] for subject in subjects if (match := _CONVENTIONAL.match(subject))]
    return next((kind for kind in ("feat", "fix", *types) if kind in types), "chore")


def for_change(top: Path, text: str, kind: str, *, is_a_title: bool) -> str:
    """Where the repo wants conventional subjects, one that is not gets the type `kind`.

    A commit's own message is otherwise left as it is. A title's note is wrapped.
    """
    title, _, rest = text.strip().partition("\n")
    first, space, words = title.partition(" ")  # commitlint refuses a capital there, even an acronym's
    subject = title
    if not _CONVENTIONAL.match(title):
        subject = _subject(top, title, f"{kind}: {first.lower()}{space}{words}")
        subject = subject if is_a_title or _CONVENTIONAL.match(subject) else title
    wrap = partial(textwrap.fill, width=_WIDTH, break_long_words=False, break_on_hyphens=False)
    whole = wrap(title) if subject.endswith("…") and not title.endswith("…") else ""
    rest = "\n".join(map(wrap, rest.split("\n"))) if is_a_title else rest
    return "\n\n".join(filter(None, [subject, whole, rest.strip("\n")]))


def checked(message: str) -> str:
    """One that the operator wrote."""
    message = message.replace("\r\n", "\n").strip()
    if not message or UNSAFE.search(message) or len(message) > 20_000:
        raise Refused(
            "The commit message is empty, huge, or holds control characters.", remedy="Write plain text."
        )
    return message


def without_local_paths(fam: Fam, text: str) -> str:
    """Agents name files by their whole paths, which mean nothing in another clone."""
    places = {str(checkout.top): "." for checkout in registry.checkouts(fam)}
    places |= {str(fam.root): "$COLLAB_ROOT"}
    places |= dict.fromkeys((os.path.expanduser("~"), str(repo.real(os.path.expanduser("~")))), "~")
    for place in sorted(places.keys() - {"/"}, key=len, reverse=True):
        text = re.sub(rf"(?<![\w.~-]){re.escape(place)}(?![\w-]|\.\w)", places[place], text)
    return text


def publishable(fam: Fam, text: str) -> str:
    """Agents' text, for a commit."""
    return dangers.without_secrets(without_local_paths(fam, text))
