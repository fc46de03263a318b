"""Commit messages in the manner of the repo, and text made fit to commit."""

import os
import re
import textwrap
from contextlib import suppress
from pathlib import Path

from famstore import git
from famstore.checkouts.hooks import Hooks
from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.fam import registry, repo
from famstore.fam.handles import Fam
from famstore.text import UNSAFE, one_line

_TYPES = "build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test"
_CONVENTIONAL = re.compile(rf"({_TYPES})(\([^()]+\))?!?: (?=\S)")
_CONFIGS = ("commitlint.config.", ".commitlintrc", ".cz.", "cz.", "cog.toml", "committed.toml")
_ASKS_FOR_IT = re.compile(r"conventional|commitlint|commitizen|\bfeat\b", re.I)
_WIDTH = 72


def _subjects(top: Path, *revisions: str) -> list[str]:
    return git.run(top, "log", "--no-merges", "--max-count=40", "--format=%s", *revisions, "--").splitlines()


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
    recent = _subjects(top, "HEAD")
    if 2 * sum(bool(_CONVENTIONAL.match(subject)) for subject in recent) >= max(
        len(recent), 1
    ) or _wants_conventional(top):
        return re.sub(r"[,;:.]+(?=…?$)", "", textwrap.shorten(conventional, _WIDTH, placeholder="…"))
    return _lowered(plain) if 2 * sum(subject[:1].islower() for subject in recent) > len(recent) else plain


def for_minutes(top: Path, slug: str) -> str:
    words = f"the minutes of session {one_line(slug)}"
    return _subject(top, f"Add {words}", f"docs: add {words}")


def for_merge(top: Path, commit: str, title: str, body: str, since: str = "HEAD") -> str:
    """A conventional subject takes its type from the title, or else from the commits."""
    typed = (_CONVENTIONAL.match(subject) for subject in _subjects(top, f"{since}..{commit}"))
    types = [match[1] for match in typed if match]
    kind = next((kind for kind in ("feat", "fix", *types) if kind in types), "chore")
    first, space, rest = title.partition(" ")  # commitlint refuses a capital there, even an acronym's
    conventional = title if _CONVENTIONAL.match(title) else f"{kind}: {first.lower()}{space}{rest}"
    subject = _subject(top, f"Merge: {title}", conventional)
    paragraphs = [title, body] if subject.endswith("…") and not subject.endswith(title) else [body]
    return "\n\n".join([subject, *(textwrap.fill(each, _WIDTH) for each in paragraphs)])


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
