"""Makes commits in a scratch checkout, and lands them on the operator's branch.

The side clone has their git settings and their hooks, so a commit is what it would have been in their checkout.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import fastforward, hooks, provision, scratch, submodules, train
from famstore.checkouts.scratch_checkout import ScratchCheckout
from famstore.disk import files
from famstore.errors import MessageRefused, Refused
from famstore.execution import NO_UI, Finished, Job, UiCallbacks, executor
from famstore.fam import registry, repo, settings
from famstore.fam.handles import Fam
from famstore.lazy import cached_property
from famstore.sandbox import private
from famstore.sandbox.cell import writable
from famstore.text import listed, one_line

_LACKS_SOMETHING = re.compile(
    r"not found|no such file|cannot find|was found|can.t open|cannot open|missing packages",
    re.I,
)
_LACKS_A_TOOL = re.compile(
    r"(command|:) not found|cannot find module|no module named|bad interpreter|^env: .*no such file",
    re.I | re.M,
)
_CRASHED = re.compile(r"^Traceback \(most|^\w+Error: |[Ss]yntax error", re.M)


class HookRefusal(Refused):
    """A hook refuses a change, though it works without that change."""

    def __init__(self, hook: str, said: str) -> None:
        super().__init__(f"The {hook} hook refused the commit, and your checkout was not touched:\n{said}\n")
        self.hook, self.said = hook, said


class CannotCommit(Refused):
    """No commit can be made, whatever is in it."""


class SideClone(ScratchCheckout):
    def __init__(
        self,
        fam: Fam,
        tip: fastforward.Tip,
        folder: Path,
        callbacks: UiCallbacks,
        learning_in: Path | None = None,
    ) -> None:
        super().__init__(fam, tip.checkout, folder, tip.commit, tip.branch)
        self.is_the_operators, self.learning_in = tip.branch != train.BRANCH, learning_in
        files.make_folder(folder / "notes")
        self._tip, self._callbacks, self._hooks = tip, callbacks, hooks.Hooks(tip.checkout)
        self._own_hooks = self._hooks.twin(self._hooks.folder, self.top)
        self._is_checked_out, self._failed_hook = False, folder / "notes/failed"
        self._relay = self._hooks.relay(
            folder / "hooks", hooks.DURING_A_COMMIT, self._own_hooks, self._failed_hook
        )
        self.holds = ""
        """The commit or the tree that its index and its files match, if that is known."""
        self.has_hooks = any(map(self._hooks.has, hooks.DURING_A_COMMIT)) or any(
            key.startswith("hook.") for key, _ in self.config
        )

    @cached_property
    def _signs(self) -> bool:
        return git.ask(self.top, "config", "--type=bool", "--get", "commit.gpgSign") == "true"

    def take(self, commit: str, tree: str = "") -> None:
        """Stand at a commit, with `tree` staged on it. Git itself needs only an index and the attribute files."""
        self.git("update-ref", "HEAD", commit)
        if self.holds == (tree or commit):
            return
        self.holds = ""
        if self._is_checked_out:
            self.git("read-tree", "-u", "--reset", tree or commit)
            self._hooks.copy_into(self.top)
            self._hide_changes()
        else:
            for path in (self.top / name for name in files.listing(self.top) if name != ".git"):
                scratch.remove(path) if path.is_dir() and not path.is_symlink() else files.remove(path)
            self.git("read-tree", tree or commit)
            attributes = self.git("ls-files", "-z", "--", ":(glob)**/.gitattributes")
            self.git("checkout-index", "--index", "-z", "--stdin", feed=attributes)
        self.holds = tree or commit

    def prepare_for_programs(self) -> None:
        """For hooks and merge drivers, which expect the files and whatever is installed among them."""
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
        if self.confined:
            self.confined.show(self._relay, self.top.parent / "node_modules", *self._hooks.needs(self.top))
        self._is_checked_out = True

    def _hide_changes(self) -> None:
        """So that a hook's `git add` takes nothing that was only put here for its sake."""
        changed = self.git("diff", "--name-only", "-z", "--ignore-submodules")
        self.git("update-index", "--assume-unchanged", "-z", "--stdin", feed=changed)
        added = git.fields(self.top, "ls-files", "-z", "--others", "--exclude-standard")
        patterns = map(git.ignore_pattern, added)
        exclude = self.top / ".git/info/exclude"
        files.write(
            self.folder, exclude, os.fsencode("\n".join([repo.read_line(exclude), *patterns])), sync=False
        )

    def _run(self, command: list[str], env: Mapping[str, str], *, signs: bool, has_hooks: bool) -> Finished:
        """It gets the terminal if it may ask for something."""
        files.remove(self._failed_hook)
        env = git.environment((self._hooks.environment() if has_hooks else {}) | dict(env))
        if has_hooks and self.confined:
            with self.confined.around(
                Job(command, self.top, hooks.TIMEOUT, env), *writable(self._failed_hook.parent)
            ) as job:
                ended = executor.run(job, self._callbacks.carry_on)
            box = self.confined.box
            lacking = box.refusals(ended.out + ended.err) if ended.code else ""
            return replace(ended, out=box.masks(f"{ended.out}\n{lacking}"), err=box.masks(ended.err))
        env = executor.search_paths(anchored=False) | env if has_hooks else env
        asking = ("/dev/tty" in self._hooks.text(name) for name in hooks.BEFORE_A_COMMIT if has_hooks)
        if (lend := self._callbacks.lend_terminal) and os.isatty(0) and (signs or any(asking)):
            return lend(
                "git has the terminal, in case it needs a passphrase.",
                partial(
                    executor.run_at_terminal, Job(command, self.top, env=env | {"GPG_TTY": os.ttyname(0)})
                ),
            )
        return executor.run(Job(command, self.top, hooks.TIMEOUT, env), self._callbacks.carry_on)

    def _message_file(self, message: str) -> str:
        return str(
            files.create(
                files.staging_name(self._failed_hook.parent), os.fsencode(f"{message}\n"), sync=False
            )
        )

    def _commit(self, message: str, *options: str, signs: bool, author: Mapping[str, str] = {}) -> Finished:
        words = ("commit", "--quiet", "--cleanup=whitespace", "--file", self._message_file(message), *options)
        command = git.command(
            *words, *["--no-gpg-sign"] * (not signs), settings=[f"core.hooksPath={self._relay}"]
        )
        return self._run(command, author, signs=signs, has_hooks=True)

    def borrow_from(self, other: "SideClone") -> None:
        path = self.top / ".git/objects/info/alternates"
        files.write(
            self.folder, path, os.fsencode(f"{repo.read_line(path)}\n{other.top}/.git/objects\n"), sync=False
        )

    def export(self, commit: str) -> str:
        """Bring a commit into the operator's repo."""
        self.git("update-ref", "refs/made", commit)
        git.fetch(self.source.top, self.top, "refs/made")
        return commit

    def sign(self, tree: str, parent: str, message: str, author: Mapping[str, str]) -> str:
        """A commit of exactly this tree, signed if the repo's are. No hook runs."""
        words = ("commit-tree", tree, "-p", parent, "-F", self._message_file(message), *["-S"] * self._signs)
        finished = self._run(git.command(*words), author, signs=self._signs, has_hooks=False)
        # At the terminal, all that it prints comes as one stream.
        if finished.code or not (made := re.search(r"\b([0-9a-f]{40,64})\s*$", finished.out or finished.err)):
            raise CannotCommit((refusal := self._refusal(finished)).cause, remedy=refusal.remedy)
        self.holds = made[1] if self.holds == tree else self.holds
        return made[1]

    def _try_hooks(self, tree: str, parent: str, message: str, author: Mapping[str, str]) -> Finished:
        self.take(parent, tree)
        self.holds = ""
        first = self._relay / "pre-merge-commit"
        if (
            files.exists(first)
            and (finished := self._run([str(first)], {}, signs=False, has_hooks=True)).code
        ):
            return finished
        return self._commit(message, "--allow-empty", signs=False, author=author)

    def try_hooks(self) -> None:
        """With no change, for what they download."""
        if self.has_hooks:
            self._try_hooks("", self._tip.commit, "chore: try the hooks", {})

    def _which_failed(self) -> str:
        name = os.fsdecode(private.read(self._failed_hook.parent, self._failed_hook.name)).strip()
        return name if name in hooks.DURING_A_COMMIT else ""

    def vet(self, tree: str, parent: str, message: str, author: Mapping[str, str]) -> str:
        """Run the commit hooks on a change. Gives its message as they leave it. Edits to files are not kept."""
        self.prepare_for_programs()
        if not (finished := self._try_hooks(tree, parent, message, author)).code:
            left = private.read(
                self.confined.git_dir.path if self.confined else self.top / ".git", "COMMIT_EDITMSG"
            )
            return self.git("stripspace", feed=os.fsdecode(left)).strip()
        hook, said, refusal = (
            self._which_failed(),
            git.words_of(finished),
            self._refusal(finished),
        )
        if finished.code < 0 or not hook:
            raise CannotCommit(refusal.cause, remedy=refusal.remedy)
        # No message is sure to pass, so that hook can't be tried without the change.
        is_broken = (
            _LACKS_A_TOOL.search(said)
            or (self.confined and self.confined.box.gate.refused)
            or (
                _CRASHED.search(said)
                if hook == "commit-msg"
                else self._try_hooks("", parent, message, author).code and self._which_failed() == hook
            )
        )
        raise refusal if is_broken else HookRefusal(hook, said)

    def _refusal(self, finished: Finished) -> Refused:
        if finished.code < 0:
            return Refused("The commit was interrupted, and your checkout was not touched.")
        if not (hook := self._which_failed()):
            verb = "sign" if re.search(git.NOT_SIGNED, finished.err, re.I) else "make"
            return git.failure(f"Git could not {verb} the commit", finished)
        cause = HookRefusal(hook, said := git.words_of(finished)).cause
        if _LACKS_SOMETHING.search(said) and not settings.load(self.fam).worktrees.setup:
            remedy = (
                "Hooks run in a clean checkout. `[worktrees] setup` can install what they need, and "
                f"{provision.INCLUDE} can name ignored files to copy."
            )
            return Refused(cause, remedy=remedy)
        return MessageRefused(cause, remedy="Edit the message.") if hook == "commit-msg" else Refused(cause)

    def commit(self, contents: dict[str, bytes], message: str) -> str:
        """The branch's own commit, if it has these files already."""
        self.take(self._tip.commit)
        if self.has_hooks:
            self.prepare_for_programs()
        self.holds = ""
        for path, data in contents.items():
            if repo.real(self.top / path) != self.top / path:
                raise Refused(f"{path} goes through a symbolic link.", remedy="Make it a plain folder first.")
            files.write(self.folder, self.top / path, data, sync=False)
        paths = git.literal(*contents)
        for is_last in (False, True):  # a hook that tidies these files fails once, and then passes
            self.git("add", "--force", *paths)
            if not self.git("diff-index", "--cached", "--name-only", "HEAD", *paths):
                return self._tip.commit
            finished = self._commit(message, signs=self._signs)
            if not finished.code or is_last or not self.git("diff", "--name-only", *paths):
                break
        if finished.code:
            raise self._refusal(finished)
        made = self.export(git.head(self.top))
        if set(contents).isdisjoint(git.changed_paths(self.top, self._tip.commit, made)):
            raise Refused(f"A hook took {listed(contents)} out of the commit, so nothing landed.")
        return made

    def land(self, commit: str) -> None:
        relay = self._hooks.relay(
            self.folder / "landing", [hooks.ON_A_REF], self._hooks.folder, self._failed_hook
        )
        fastforward.forward(self._tip, commit, relay)

    def _run_afterwards(self, hook: str, *arguments: str) -> Iterator[str]:
        """It may rewrite or delete files. As with git, its failure changes nothing."""
        top, folder = self.source.top, self._hooks.folder
        if submodules.holds_work(top, "--ignored"):
            self.prepare_for_programs()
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
