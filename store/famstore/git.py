"""The one way to run git, and the questions that famtui asks it.

Git answers in English and in its default format, whatever the user's settings. It asks nothing, takes no optional
lock, and runs no hook unless told to. A failure raises `Refused` with git's own cause: it is never an empty answer.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from famstore.errors import Refused
from famstore.execution import Finished, Job, executor
from famstore.text import uncoloured

CHECKOUT_TIMEOUT = 600.0
SUBMODULE = "160000"
# A file system monitor is a program that the repo names, and looking must not start one.
_SETTINGS = (
    *("color.ui=false", "core.quotePath=false", "log.showSignature=false", "i18n.logOutputEncoding=UTF-8"),
    *("diff.suppressBlankEmpty=false", "submodule.recurse=false", "core.fsmonitor=false"),
)
# LANGUAGE changes only the messages. LC_ALL would change how hooks and filters read text, too.
_ENVIRONMENT = {"LANGUAGE": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_DIFF_OPTS": ""}
_ENVIRONMENT |= {f"GIT_{kind}_PATHSPECS": "0" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")}
NOT_SIGNED = r"failed to sign|couldn't load public key|failed to write commit"
_REMEDIES = {
    r"dubious ownership": "Run famtui as the repo's owner, or trust the repo as git says.",
    r"\.lock': File exists": "Wait for the other git to end. If there is none, remove that file.",
    r"tell me who you are|no email was given|auto-detect email": "Set user.name and user.email with `git config`.",
    r"index file (smaller|corrupt)": "Remove that checkout's index file. `famtui repair` makes an agent's again.",
    NOT_SIGNED: "Check that you can sign a commit here.",
    r"filter .*failed|external filter": "The repo needs that filter to work in a new checkout, as with a key.",
}
DIFF = ("diff-tree", "-r", "--ignore-submodules=none", "--no-ext-diff", "--no-textconv")


def command(*arguments: str, settings: Sequence[str] = (), hooks: bool = False) -> list[str]:
    chosen = (*_SETTINGS, *(() if hooks else ("core.hooksPath=/dev/null",)), *settings)
    return ["git", *(word for setting in chosen for word in ("-c", setting)), *arguments]


def environment(more: Mapping[str, str] | None = None) -> dict[str, str]:
    return _ENVIRONMENT | dict(more or {})


def attempt(
    top: Path,
    *arguments: str,
    timeout: float = 60,
    feed: str = "",
    settings: Sequence[str] = (),
    hooks: bool = False,
    env: Mapping[str, str] | None = None,
) -> Finished:
    """For a caller that reads the exit status itself."""
    whole = command(*arguments, settings=settings, hooks=hooks)
    return executor.run(Job(whole, top, timeout, environment(env), os.fsencode(feed)))


def words_of(finished: Finished) -> str:
    """What git and its hooks said, less git's hints and labels."""
    said = re.sub(
        r"^hint:.*\n?|^(?:fatal|error): ", "", uncoloured(f"{finished.err}\n{finished.out}"), flags=re.M
    )
    said = re.sub(r"\.{6,}", " ... ", said)  # pre-commit's lines are padded to 79 columns
    return re.sub(r"\n\s*\n", "\n", said).strip()[-2000:] or f"It exited with status {finished.code}."


def failure(what: str, finished: Finished) -> Refused:
    said = words_of(finished)
    remedy = next((remedy for sign, remedy in _REMEDIES.items() if re.search(sign, said, re.I)), "")
    ending = "\n" if "\n" in said else "" if said[-1] in ".?!" else "."
    return Refused(f"{what}: {said}{ending}", remedy=remedy)


def run(
    top: Path,
    *arguments: str,
    timeout: float = 60,
    feed: str = "",
    settings: Sequence[str] = (),
    hooks: bool = False,
    env: Mapping[str, str] | None = None,
) -> str:
    finished = attempt(top, *arguments, timeout=timeout, feed=feed, settings=settings, hooks=hooks, env=env)
    if finished.code:
        raise failure(f"git {arguments[0]} failed", finished)
    return finished.out.removesuffix("\n")


def ask(top: Path, *arguments: str, feed: str = "") -> str | None:
    """For a command whose status 1 means no, which gives None."""
    finished = attempt(top, *arguments, feed=feed)
    if finished.code not in (0, 1):
        raise failure(f"git {arguments[0]} failed", finished)
    return None if finished.code else finished.out.removesuffix("\n")


def fields(top: Path, *arguments: str, timeout: float = 60) -> list[str]:
    """The output of a command that was given `-z`."""
    return run(top, *arguments, timeout=timeout).split("\0")[:-1]


def literal(*paths: str) -> list[str]:
    return ["--", *(f":(literal){path}" for path in paths)]


def commit_at(top: Path, name: str) -> str | None:
    found = ask(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return found if found and found.isalnum() else None


def head(top: Path) -> str:
    return run(top, "rev-parse", "--verify", "HEAD^{commit}")


def branch(top: Path) -> str | None:
    """None on a detached HEAD."""
    found = ask(top, "symbolic-ref", "--quiet", "HEAD")
    return found and found.removeprefix("refs/heads/")


def is_ancestor(top: Path, commit: str, of: str) -> bool:
    return ask(top, "merge-base", "--is-ancestor", commit, of) is not None


def branch_head(top: Path, name: str) -> str | None:
    return commit_at(top, f"refs/heads/{name}") if name else None


def tree_of(top: Path, commit: str) -> str:
    return run(top, "rev-parse", f"{commit}^{{tree}}")


def scaffold(
    top: Path, tree: str, *parents: str, message: str = "famtui", env: Mapping[str, str] | None = None
) -> str:
    """An unsigned commit that will never land, and so needs no identity. The same input gives the same commit."""
    facts = {"NAME": "famtui", "EMAIL": "famtui@invalid", "DATE": "@1 +0000"}
    nobody = {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in facts.items()}
    named = (word for parent in dict.fromkeys(parents) for word in ("-p", parent))
    return run(top, "commit-tree", f"{tree}^{{tree}}", *named, feed=message, env=nobody | dict(env or {}))


def fetch(top: Path, source: Path, commit: str) -> None:
    """From another repo on this machine. No ref changes."""
    quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    chosen = ("protocol.file.allow=always", "maintenance.auto=false")
    run(top, "fetch", *quietly, str(source), commit, settings=chosen, timeout=CHECKOUT_TIMEOUT)


def is_bare(top: Path) -> bool:
    return run(top, "rev-parse", "--is-bare-repository") == "true"


def changed_paths(top: Path, base: str, commit: str) -> tuple[str, ...]:
    """Both names of a renamed file are among them."""
    return tuple(fields(top, *DIFF, "--name-only", "-z", "--no-renames", base, commit, "--"))


def diff(top: Path, base: str, commit: str, *options: str, timeout: float = 60) -> str:
    return run(top, *DIFF, "-M", *options, "--end-of-options", base, commit, "--", timeout=timeout)


def blob(top: Path, commit: str, path: str) -> bytes | None:
    """A file as that commit has it, through any link. None if there is no such file."""
    shown = run(top, "cat-file", "--follow-symlinks", "--batch", feed=f"{commit}:{path}\n")
    header, _, body = shown.partition("\n")
    return body.encode(errors="surrogateescape") if re.fullmatch(r"\w+ blob \d+", header) else None


def submodules(top: Path, commit: str = "HEAD") -> dict[str, str]:
    """Each one's path and commit."""
    entries = (entry.partition("\t") for entry in fields(top, "ls-tree", "-r", "-d", "-z", commit))
    return {path: about.split()[2] for about, _, path in entries if about.startswith(SUBMODULE)}


class Uncommitted(NamedTuple):
    code: str
    """Git's two letters, for the index and the file."""
    path: str
    was: str | None


def status(top: Path, *options: str, timeout: float = 60) -> Iterator[Uncommitted]:
    found = iter(fields(top, "status", "--porcelain", "-z", *options, timeout=timeout))
    for field in found:
        yield Uncommitted(field[:2], field[3:], next(found) if {"R", "C"} & {*field[:2]} else None)
