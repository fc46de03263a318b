"""Making a commit for the operator's branch somewhere else, and then landing it.

The side clone has their branch's name, their git settings and their hooks, so the commit is what it would have been
in their checkout. Its refs, index and stash are its own, so whatever fails there is thrown away with it.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from famstore import git
from famstore.checkouts import fastforward, hooks, provision, scratch, submodules
from famstore.checkouts.callbacks import NO_UI, UiCallbacks
from famstore.checkouts.fastforward import Tip
from famstore.disk import files, process
from famstore.disk.process import Finished
from famstore.errors import MessageRefused, Refused
from famstore.fam import registry, repo, settings
from famstore.fam.handles import Fam
from famstore.text import listed, one_line

_NOT_COPIED = re.compile(
    r"include(if)?\.|core\.(bare|worktree|repositoryformatversion)$|extensions\.(?!partialclone)"
)
_RUNS_A_PROGRAM = re.compile(r"hook\.|merge\..*\.driver$")
_LACKS_SOMETHING = re.compile(
    r"not found|no such file|cannot find|was found|can.t open|cannot open|missing packages",
    re.I,
)
_OWN_SETTINGS = (
    *("core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false", "rerere.enabled=false"),
    *("gc.auto=0", "maintenance.auto=false", "merge.autoStash=false"),
)
_MERGE = ("merge", "--quiet", "--no-ff", "--commit", "--no-squash", "--no-edit")


def _config_of(top: Path) -> list[tuple[str, str]]:
    """As git reads it there, so with what is included only for that folder or branch, such as an identity."""
    listing = git.fields(top, "config", "--list", "-z", "--show-scope")
    entries = (
        entry.partition("\n")
        for scope, entry in zip(listing[::2], listing[1::2], strict=True)
        if scope != "command"
    )
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def _config_text(entries: list[tuple[str, str]]) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    lines = []
    for key, value in entries:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        lines.append(f"[{section} {quoted(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"\t{name} = {quoted(value)}")
    return "\n".join([*lines, ""])


class Conflict(Refused):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"Merge conflict in {listed(paths)}, so nothing landed.")
        self.paths = paths


class SideClone:
    def __init__(self, fam: Fam, tip: Tip, folder: Path, callbacks: UiCallbacks) -> None:
        self._fam, self._tip, self._folder, self._attendance = fam, tip, folder, callbacks
        self._top = folder / "tree" / tip.checkout.top.name
        self._hooks = hooks.Hooks(tip.checkout)
        self._own_hooks = self._hooks.twin(self._hooks.folder, self._top)
        self._is_checked_out = False
        self._failed_hook = folder / "failed"
        self._relay = self._hooks.relay(
            folder / "hooks", hooks.DURING_A_COMMIT, self._own_hooks, self._failed_hook
        )
        config = [entry for entry in _config_of(tip.checkout.top) if not _NOT_COPIED.match(entry[0])]
        self._make(config)
        if any(map(self._hooks.has, hooks.DURING_A_COMMIT)) or any(
            _RUNS_A_PROGRAM.match(k) for k, _ in config
        ):
            self._check_out()

    def _make(self, config: list[tuple[str, str]]) -> None:
        """With an index and hardly any files, which is all that git itself needs."""
        source, git_dir = self._tip.checkout, self._top / ".git"
        files.make_folder(self._top)
        layout = f"--object-format={'sha256' if len(self._tip.commit) == 64 else 'sha1'}"
        git.run(self._top, "init", "--quiet", "--template=", layout, env={"GIT_DEFAULT_REF_FORMAT": "files"})
        refs = (
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        )
        texts = {
            "objects/info/alternates": str(source.common_dir / "objects"),
            "packed-refs": git.run(source.top, *refs),
            "config": repo.read_line(git_dir / "config") + "\n" + _config_text(config),
            "HEAD": f"ref: refs/heads/{self._tip.branch}",
        }
        for name, text in texts.items():
            files.write(git_dir, git_dir / name, os.fsencode(f"{text}\n"), sync=False)
        with files.explained("copy from", source.common_dir):
            for name in ("shallow", "info/attributes", "info/exclude"):
                if files.exists(source.common_dir / name):
                    files.make_folder((git_dir / name).parent)
                    shutil.copy(source.common_dir / name, git_dir / name)
            for name in ("lfs", "git-crypt", "crypt"):  # filters keep their files and keys there
                if files.exists(source.common_dir / name):
                    (git_dir / name).symlink_to(source.common_dir / name)
        self._git("update-ref", "HEAD", self._tip.commit)
        self._git("read-tree", "HEAD")
        attributes = self._git("ls-files", "-z", "--", ":(glob)**/.gitattributes")  # they name merge drivers
        self._git("checkout-index", "--index", "-z", "--stdin", feed=attributes)

    def _git(self, *arguments: str, feed: str = "") -> str:
        return git.run(self._top, *arguments, feed=feed, settings=_OWN_SETTINGS, timeout=git.CHECKOUT_TIMEOUT)

    def _check_out(self) -> None:
        """For hooks, which expect the files and whatever is installed among them."""
        if self._is_checked_out:
            return
        self._git("read-tree", "-u", "--reset", "HEAD")
        if failed := provision.provide(self._fam, self._top, self._folder, self._attendance.carry_on):
            raise provision.setup_failure(failed.how, failed.output)
        self._git("read-tree", "-u", "--reset", "HEAD")  # what the set-up changed is no part of the commit
        self._hooks.copy_into(self._top)
        self._hide_changes()
        if (
            not settings.load(self._fam).worktrees.setup
            and (self._tip.checkout.top / "node_modules").is_dir()
        ):
            # Node looks in the folders above, where no `git clean` reaches.
            (self._top.parent / "node_modules").symlink_to(self._tip.checkout.top / "node_modules")
        self._is_checked_out = True

    def _hide_changes(self) -> None:
        """So that a hook's `git add` takes nothing that was only put here for its sake."""
        changed = self._git("diff", "--name-only", "-z", "--ignore-submodules")
        self._git("update-index", "--assume-unchanged", "-z", "--stdin", feed=changed)
        added = git.fields(self._top, "ls-files", "-z", "--others", "--exclude-standard")
        patterns = ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in added)
        exclude = self._top / ".git/info/exclude"
        files.write(
            self._folder, exclude, os.fsencode("\n".join([repo.read_line(exclude), *patterns])), sync=False
        )

    def _may_prompt(self) -> bool:
        signs = git.ask(self._top, "config", "--type=bool", "--get", "commit.gpgSign") == "true"
        return signs or any("/dev/tty" in self._hooks.text(name) for name in hooks.BEFORE_A_COMMIT)

    def _with_hooks(self, *arguments: str) -> Finished:
        files.remove(self._failed_hook)
        chosen = (*_OWN_SETTINGS, f"core.hooksPath={self._relay}", f"branch.{self._tip.branch}.mergeOptions=")
        command, env = git.command(*arguments, settings=chosen), git.environment(self._hooks.environment())
        if (lend := self._attendance.lend_terminal) and os.isatty(0) and self._may_prompt():
            env["GPG_TTY"] = os.ttyname(0)
            return lend(
                "git has the terminal, in case it needs a passphrase.",
                partial(process.run_at_terminal, command, self._top, env),
            )
        return process.run(command, self._top, timeout=hooks.TIMEOUT, env=env)

    def _made(self, finished: Finished) -> str:
        """The new commit, brought into the operator's repo."""
        if finished.code:
            raise self._refusal(finished)
        fetch = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        chosen = ("protocol.file.allow=always", "maintenance.auto=false")
        git.run(self._tip.checkout.top, *fetch, str(self._top), "HEAD", settings=chosen)
        return git.head(self._top)

    def _refusal(self, finished: Finished) -> Refused:
        if finished.code < 0:
            return Refused("The commit was interrupted, and your checkout was not touched.")
        if not (hook := repo.read_line(self._failed_hook)):
            verb = "sign" if re.search(git.NOT_SIGNED, finished.err, re.I) else "make"
            return git.failure(f"Git could not {verb} the commit", finished)
        said = re.sub(r"\n?Not committing merge; .*", "", git.words_of(finished))
        cause = f"The {hook} hook refused the commit, and your checkout was not touched:\n{said}\n"
        if _LACKS_SOMETHING.search(said) and not settings.load(self._fam).worktrees.setup:
            remedy = (
                "Hooks run in a clean checkout. `[worktrees] setup` can install what they need, and "
                f"{provision.INCLUDE} can name ignored files to copy."
            )
            return Refused(cause, remedy=remedy)
        return MessageRefused(cause, remedy="Edit the message.") if hook == "commit-msg" else Refused(cause)

    def merge(self, commit: str, message: str) -> str:
        finished = self._with_hooks(*_MERGE, "--cleanup=whitespace", "--message", message, commit)
        if finished.code and (unmerged := git.fields(self._top, "ls-files", "--unmerged", "-z")):
            raise Conflict(list(dict.fromkeys(entry.partition("\t")[2] for entry in unmerged)))
        return self._made(finished)

    def commit(self, contents: dict[str, bytes], message: str) -> str:
        """The branch's own commit, if it has these files already."""
        for path, data in contents.items():
            if repo.real(self._top / path) != self._top / path:
                raise Refused(f"{path} goes through a symbolic link.", remedy="Make it a plain folder first.")
            files.write(self._folder, self._top / path, data, sync=False)
        paths = git.literal(*contents)
        for is_last in (False, True):  # a hook that tidies these files fails once, and then passes
            self._git("add", "--force", *paths)
            if not self._git("diff-index", "--cached", "--name-only", "HEAD", *paths):
                return self._tip.commit
            finished = self._with_hooks("commit", "--quiet", "--cleanup=whitespace", "--message", message)
            if not finished.code or is_last or not self._git("diff", "--name-only", *paths):
                break
        made = self._made(finished)
        if set(contents).isdisjoint(git.changed_paths(self._top, self._tip.commit, made)):
            raise Refused(f"A hook took {listed(contents)} out of the commit, so nothing landed.")
        return made

    def land(self, commit: str) -> None:
        relay = self._hooks.relay(
            self._folder / "landing", [hooks.ON_A_REF], self._hooks.folder, self._failed_hook
        )
        fastforward.forward(self._tip, commit, relay)

    def take(self, commit: str) -> None:
        """Stand at a commit that was made elsewhere."""
        self._git("update-ref", "HEAD", commit)
        self._git("read-tree", *(("-u", "--reset") if self._is_checked_out else ()), "HEAD")

    def _run_afterwards(self, hook: str, *arguments: str) -> Iterator[str]:
        """It may rewrite or delete files. As with git, its failure changes nothing."""
        top, folder = self._tip.checkout.top, self._hooks.folder
        if submodules.holds_work(top, "--ignored"):
            self._check_out()
            top, folder = self._top, self._own_hooks
            yield f"The {hook} hook ran in a clean checkout, since yours has uncommitted or ignored files."
        if (finished := self._hooks.run(folder / hook, top, *arguments)).code:
            yield f"The {hook} hook failed: {one_line(git.words_of(finished), 200)}"

    def follow_up(self, hook: str, *arguments: str) -> list[str]:
        """Once it has landed: submodules, and the hook for that. Gives what the operator should know."""
        top, notes = self._tip.checkout.top, []
        try:
            others = [other.top for other in registry.checkouts(self._fam)]
            if behind := list(submodules.follow(top, self._tip.commit, others)):
                notes.append(f"{listed(behind)} stays as you had it: `git submodule update --init` moves it.")
            if self._hooks.has(hook):
                notes += self._run_afterwards(hook, *arguments)
        except Refused as refusal:
            notes.append(f"What follows a commit was not done: {refusal.cause.strip()}")
        return notes


@contextmanager
def of(fam: Fam, tip: Tip, callbacks: UiCallbacks = NO_UI) -> Iterator[SideClone]:
    with scratch.folder() as folder:
        yield SideClone(fam, tip, folder, callbacks)
