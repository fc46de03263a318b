"""Makes a commit for the operator's branch in a scratch checkout, and then lands it.

The side clone has their branch's name, their git settings and their hooks, so the commit is what it would have been
in their checkout.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from famstore import git
from famstore.checkouts import fastforward, hooks, provision, scratch, submodules
from famstore.checkouts.scratch_checkout import ScratchCheckout
from famstore.disk import files
from famstore.errors import MessageRefused, Refused
from famstore.execution import NO_UI, Finished, Job, UiCallbacks, executor
from famstore.fam import registry, repo, settings
from famstore.fam.handles import Fam
from famstore.text import listed, one_line

_RUNS_A_PROGRAM = re.compile(r"hook\.|merge\..*\.driver$")
_LACKS_SOMETHING = re.compile(
    r"not found|no such file|cannot find|was found|can.t open|cannot open|missing packages",
    re.I,
)
_MERGE = ("merge", "--quiet", "--no-ff", "--commit", "--no-squash", "--no-edit")


class Conflict(Refused):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"Merge conflict in {listed(paths)}, so nothing landed.")
        self.paths = paths


class SideClone(ScratchCheckout):
    def __init__(self, fam: Fam, tip: fastforward.Tip, folder: Path, callbacks: UiCallbacks) -> None:
        super().__init__(fam, tip.checkout, folder, tip.commit, tip.branch)
        self._tip, self._callbacks, self._hooks = tip, callbacks, hooks.Hooks(tip.checkout)
        self._own_hooks = self._hooks.twin(self._hooks.folder, self.top)
        self._is_checked_out, self._failed_hook = False, folder / "failed"
        self._relay = self._hooks.relay(
            folder / "hooks", hooks.DURING_A_COMMIT, self._own_hooks, self._failed_hook
        )
        # Git itself needs only an index, and the files that name merge drivers.
        self.git("read-tree", "HEAD")
        attributes = self.git("ls-files", "-z", "--", ":(glob)**/.gitattributes")
        self.git("checkout-index", "--index", "-z", "--stdin", feed=attributes)
        if any(map(self._hooks.has, hooks.DURING_A_COMMIT)) or any(
            _RUNS_A_PROGRAM.match(k) for k, _ in self.config
        ):
            self._prepare_for_hooks()

    def _prepare_for_hooks(self) -> None:
        """For hooks, which expect the files and whatever is installed among them."""
        if self._is_checked_out:
            return
        if failed := self.check_out(self._callbacks.carry_on):
            raise provision.setup_failure(failed)
        self.git("read-tree", "-u", "--reset", "HEAD")  # what the set-up changed is no part of the commit
        self._hooks.copy_into(self.top)
        self._hide_changes()
        if not settings.load(self.fam).worktrees.setup and (self.source.top / "node_modules").is_dir():
            # Node looks in the folders above, where no `git clean` reaches.
            (self.top.parent / "node_modules").symlink_to(self.source.top / "node_modules")
        self._is_checked_out = True

    def _hide_changes(self) -> None:
        """So that a hook's `git add` takes nothing that was only put here for its sake."""
        changed = self.git("diff", "--name-only", "-z", "--ignore-submodules")
        self.git("update-index", "--assume-unchanged", "-z", "--stdin", feed=changed)
        added = git.fields(self.top, "ls-files", "-z", "--others", "--exclude-standard")
        patterns = ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in added)
        exclude = self.top / ".git/info/exclude"
        files.write(
            self.folder, exclude, os.fsencode("\n".join([repo.read_line(exclude), *patterns])), sync=False
        )

    def _may_prompt(self) -> bool:
        signs = git.ask(self.top, "config", "--type=bool", "--get", "commit.gpgSign") == "true"
        return signs or any("/dev/tty" in self._hooks.text(name) for name in hooks.BEFORE_A_COMMIT)

    def _with_hooks(self, *arguments: str) -> Finished:
        files.remove(self._failed_hook)
        chosen = (f"core.hooksPath={self._relay}", f"branch.{self._tip.branch}.mergeOptions=")
        command, env = git.command(*arguments, settings=chosen), git.environment(self._hooks.environment())
        if (lend := self._callbacks.lend_terminal) and os.isatty(0) and self._may_prompt():
            env["GPG_TTY"] = os.ttyname(0)
            return lend(
                "git has the terminal, in case it needs a passphrase.",
                partial(executor.run_at_terminal, Job(command, self.top, env=env)),
            )
        return executor.run(Job(command, self.top, hooks.TIMEOUT, env), self._callbacks.carry_on)

    def _made(self, finished: Finished) -> str:
        """The new commit, brought into the operator's repo."""
        if finished.code:
            raise self._refusal(finished)
        fetch = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        chosen = ("protocol.file.allow=always", "maintenance.auto=false")
        git.run(self.source.top, *fetch, str(self.top), "HEAD", settings=chosen)
        return git.head(self.top)

    def _refusal(self, finished: Finished) -> Refused:
        if finished.code < 0:
            return Refused("The commit was interrupted, and your checkout was not touched.")
        if not (hook := repo.read_line(self._failed_hook)):
            verb = "sign" if re.search(git.NOT_SIGNED, finished.err, re.I) else "make"
            return git.failure(f"Git could not {verb} the commit", finished)
        said = re.sub(r"\n?Not committing merge; .*", "", git.words_of(finished))
        cause = f"The {hook} hook refused the commit, and your checkout was not touched:\n{said}\n"
        if _LACKS_SOMETHING.search(said) and not settings.load(self.fam).worktrees.setup:
            remedy = (
                "Hooks run in a clean checkout. `[worktrees] setup` can install what they need, and "
                f"{provision.INCLUDE} can name ignored files to copy."
            )
            return Refused(cause, remedy=remedy)
        return MessageRefused(cause, remedy="Edit the message.") if hook == "commit-msg" else Refused(cause)

    def merge(self, commit: str, message: str) -> str:
        finished = self._with_hooks(*_MERGE, "--cleanup=whitespace", "--message", message, commit)
        if finished.code and (unmerged := git.fields(self.top, "ls-files", "--unmerged", "-z")):
            raise Conflict(list(dict.fromkeys(entry.partition("\t")[2] for entry in unmerged)))
        return self._made(finished)

    def commit(self, contents: dict[str, bytes], message: str) -> str:
        """The branch's own commit, if it has these files already."""
        for path, data in contents.items():
            if repo.real(self.top / path) != self.top / path:
                raise Refused(f"{path} goes through a symbolic link.", remedy="Make it a plain folder first.")
            files.write(self.folder, self.top / path, data, sync=False)
        paths = git.literal(*contents)
        for is_last in (False, True):  # a hook that tidies these files fails once, and then passes
            self.git("add", "--force", *paths)
            if not self.git("diff-index", "--cached", "--name-only", "HEAD", *paths):
                return self._tip.commit
            finished = self._with_hooks("commit", "--quiet", "--cleanup=whitespace", "--message", message)
            if not finished.code or is_last or not self.git("diff", "--name-only", *paths):
                break
        made = self._made(finished)
        if set(contents).isdisjoint(git.changed_paths(self.top, self._tip.commit, made)):
            raise Refused(f"A hook took {listed(contents)} out of the commit, so nothing landed.")
        return made

    def land(self, commit: str) -> None:
        relay = self._hooks.relay(
            self.folder / "landing", [hooks.ON_A_REF], self._hooks.folder, self._failed_hook
        )
        fastforward.forward(self._tip, commit, relay)

    def take(self, commit: str) -> None:
        """Stand at a commit that was made elsewhere."""
        self.git("update-ref", "HEAD", commit)
        self.git("read-tree", *(("-u", "--reset") if self._is_checked_out else ()), "HEAD")

    def _run_afterwards(self, hook: str, *arguments: str) -> Iterator[str]:
        """It may rewrite or delete files. As with git, its failure changes nothing."""
        top, folder = self.source.top, self._hooks.folder
        if submodules.holds_work(top, "--ignored"):
            self._prepare_for_hooks()
            top, folder = self.top, self._own_hooks
            yield f"The {hook} hook ran in a clean checkout, since yours has uncommitted or ignored files."
        if (finished := self._hooks.run(folder / hook, top, *arguments)).code:
            yield f"The {hook} hook failed: {one_line(git.words_of(finished), 200)}"

    def follow_up(self, hook: str, *arguments: str) -> list[str]:
        """Once it has landed: submodules, and the hook for that. Gives what the operator should know."""
        top, notes = self.source.top, []
        try:
            others = [other.top for other in registry.checkouts(self.fam)]
            if behind := list(submodules.follow(top, self._tip.commit, others)):
                notes.append(f"{listed(behind)} stays as you had it: `git submodule update --init` moves it.")
            if self._hooks.has(hook):
                notes += self._run_afterwards(hook, *arguments)
        except Refused as refusal:
            notes.append(f"What follows a commit was not done: {refusal.cause.strip()}")
        return notes


@contextmanager
def of(fam: Fam, tip: fastforward.Tip, callbacks: UiCallbacks = NO_UI) -> Iterator[SideClone]:
    with scratch.folder() as folder:
        yield SideClone(fam, tip, folder, callbacks)
