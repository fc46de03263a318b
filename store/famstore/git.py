"""The one way to run git, and the questions that famtui asks it.

Git answers in English and in its default format, whatever the user's settings. It asks nothing, takes no optional
lock, and runs no hook unless told to. A failure raises `Refused` with git's own cause: it is never an empty answer.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from famstore.disk import codec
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
WHOLE_INDEX = ("core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false")
"""Settings for an index that has every path, in one file."""
GUARD_FILE = "famtui-guard"


class Guard(Struct, frozen=True):
    """In the git dir of a checkout where agents' code has run. That code can't write the git dir, but it can write
    the scripts that the repo's filters name, and the settings of any repo that is nested there."""

    words: list[str]
    """They go before a command, to confine it to the checkout. There are none while no code has run there."""
    programs: list[str]
    """Settings that confine the repo's filters and merge drivers."""
    takes_mounts: bool

    def words_seeing(self, folders: Sequence[Path]) -> list[str]:
        mounts = (
            word for each in folders if self.takes_mounts for word in ("--ro-bind", str(each), str(each))
        )
        return [*self.words, *mounts]


def _guard_of(top: Path) -> tuple[Guard | None, bool]:
    """That of the outermost checkout that has one, and whether `top` is in another repo inside that."""
    links = [link for folder in (top, *top.parents) if os.path.lexists(link := folder / ".git")]
    for link in reversed(links):
        pointer = (
            os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip().replace("\0", "")
            if link.is_file()
            else ".git"
        )
        if guard := codec.load(link.parent / pointer / GUARD_FILE, Guard):
            return guard, bool(guard.words) and link != links[0]
    return None, False


def is_guarded(top: Path) -> bool:
    """Whether agents' code could have written this repo's own settings."""
    return _guard_of(top)[1]


def command(*arguments: str, settings: Sequence[str] = (), hooks: bool = False) -> list[str]:
    chosen = (*_SETTINGS, *(() if hooks else ("core.hooksPath=/dev/null",)), *settings)
    return ["git", *(word for setting in chosen for word in ("-c", setting)), *arguments]


def environment(more: Mapping[str, str] | None = None) -> dict[str, str]:
    return _ENVIRONMENT | dict(more or {})


def job(
    top: Path,
    *arguments: str,
    timeout: float = 60,
    feed: str = "",
    settings: Sequence[str] = (),
    hooks: bool = False,
    env: Mapping[str, str] | None = None,
    sees: Sequence[Path] = (),
) -> Job:
    """`sees` has the folders that it needs outside its checkout."""
    guard, is_nested = _guard_of(top)
    programs = guard.programs if guard and not is_nested else ()
    whole = command(*arguments, settings=[*settings, *programs], hooks=hooks)
    if guard and is_nested:
        whole = [
            *guard.words_seeing(sees),
            "env",
            *map("=".join, environment(env).items()),
            "git",
            "-C",
            str(top),
            *whole[1:],
        ]
    return Job(whole, top, timeout, environment(env), os.fsencode(feed))


def attempt(top: Path, *arguments: str, **terms: Any) -> Finished:
    """For a caller that reads the exit status itself. The terms are those of `job`."""
    return executor.run(job(top, *arguments, **terms))


def unguarded(words: Sequence[str]) -> str:
    """What a git that the caller has confined prints."""
    return executor.run(Job(words, Path("/"), 60)).out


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
    sees: Sequence[Path] = (),
) -> str:
    finished = attempt(
        top, *arguments, timeout=timeout, feed=feed, settings=settings, hooks=hooks, env=env, sees=sees
    )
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


def ignore_pattern(path: str) -> str:
    """The line of an ignore file that names just this path."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?")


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


def refs(top: Path, *choosing: str) -> dict[str, str]:
    """What each ref points at, by its whole name. `choosing` has the patterns and options of `for-each-ref`."""
    lines = run(top, "for-each-ref", "--format=%(refname) %(objectname)", *choosing).splitlines()
    return dict(line.partition(" ")[::2] for line in lines)


def reflog(top: Path, name: str, most: int) -> list[tuple[str, str]]:
    """A branch's last moves, newest first: the commit that each led to, and how."""
    listing = ("log", "--walk-reflogs", f"--max-count={most}", "--format=%H %gs", f"refs/heads/{name}", "--")
    return [line.partition(" ")[::2] for line in run(top, *listing).splitlines()]


def index_tags(top: Path) -> dict[str, str]:
    """Each tracked path's letter: H as usual, S if a sparse checkout skips it, lower case if assumed unchanged."""
    return {entry[2:]: entry[0] for entry in fields(top, "ls-files", "-v", "-z")}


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


def from_repo(source: Path, upload_pack: Sequence[str] = ()) -> list[str]:
    """The option with which a fetch or a clone reads an agent's repo only from inside a cell."""
    guard, is_nested = _guard_of(source)
    words = upload_pack or ([*guard.words, "git"] if guard and is_nested else ())
    serving = shlex.join([*words, "-c", "uploadpack.allowAnySHA1InWant=true", "upload-pack"])
    return [f"--upload-pack={serving}"] if words else []


def fetch(
    top: Path, source: Path, commit: str, *, upload_pack: Sequence[str] = (), sees: Sequence[Path] = ()
) -> None:
    """From another repo on this machine. No ref changes. `upload_pack` is a confined git that can read it."""
    quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    reading = [] if is_guarded(top) else from_repo(source, upload_pack)
    chosen = (
        "protocol.file.allow=always",
        "maintenance.auto=false",
        *["fetch.fsckObjects=true"] * bool(upload_pack),
    )
    run(
        top,
        "fetch",
        *quietly,
        *reading,
        str(source),
        commit,
        settings=chosen,
        timeout=CHECKOUT_TIMEOUT,
        sees=sees,
    )


def add_all(top: Path, env: Mapping[str, str] | None = None) -> None:
    """As `git add --all`, which would ask each nested repo for its status, and so run that repo's filters."""
    staged = run(top, "ls-files", "--stage", "-z", env=env).split("\0")
    nested = [entry.partition("\t")[2] for entry in staged if entry.startswith(SUBMODULE)]
    chosen = ["core.splitIndex=false"]
    run(
        top,
        "add",
        "--all",
        "--",
        ".",
        *(f":(exclude,literal){path}" for path in nested),
        env=env,
        settings=chosen,
    )
    if nested:
        run(top, "update-index", "--add", "--remove", "--", *nested, env=env, settings=chosen)


def config(top: Path) -> list[tuple[str, str]]:
    """As git reads it there, so with what is included only for that folder or branch, such as an identity."""
    listing = fields(top, "config", "--list", "-z", "--show-scope")
    entries = (
        entry.partition("\n")
        for scope, entry in zip(listing[::2], listing[1::2], strict=True)
        if scope != "command"
    )
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def config_text(entries: Sequence[tuple[str, str]]) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    lines = []
    for key, value in entries:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        lines.append(f"[{section} {quoted(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"\t{name} = {quoted(value)}")
    return "\n".join([*lines, ""])


def is_bare(top: Path) -> bool:
    return run(top, "rev-parse", "--is-bare-repository") == "true"


def size_of(top: Path, base: str, commit: str) -> tuple[int, int]:
    """The lines added and removed."""
    counts = [line.split("\t")[:2] for line in diff(top, base, commit, "--numstat").splitlines()]
    added, removed = (sum(int(row[column]) for row in counts if row[column].isdigit()) for column in (0, 1))
    return added, removed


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
    """Unless told to, it does not look into a nested repo's files, which would run that repo's filters."""
    found = iter(
        fields(top, "status", "--porcelain", "-z", "--ignore-submodules=dirty", *options, timeout=timeout)
    )
    for field in found:
        yield Uncommitted(field[:2], field[3:], next(found) if {"R", "C"} & {*field[:2]} else None)


def uses_lfs(top: Path, commit: str) -> bool:
    return ask(top, "grep", "--quiet", "filter=lfs", commit, "--", ":(glob)**/.gitattributes") is not None
