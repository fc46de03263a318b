"""Restoring a backup into the repo around the current folder, wherever that is now."""

import gzip
import io
import itertools
import os
import shlex
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import tomlkit

from famstore import git
from famstore.checkouts import scratch
from famstore.checkouts.train import PINS
from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.fam import gate, manifest, registry, repo, roots, settings
from famstore.fam.handles import FORMAT_VERSION, Fam
from famstore.mail import message, outbox
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.oversight.lifecycle import backups
from famstore.oversight.lifecycle.backups import ABOUT, About
from famstore.oversight.lifecycle.use import check_unused
from famstore.team import founding
from famstore.team.steps import carry_out, parse_toml
from famstore.text import count, from_home, listed, local, one_line, utc


def unpack(path: Path, folder: Path) -> About:
    """Only plain files are made, and only inside the folder. Raises `Damaged` unless all of it can be read."""
    try:
        with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for number, entry in enumerate(archive):
                parts = PurePosixPath(entry.name).parts
                if (
                    (number == 0 and entry.name != ABOUT)
                    or not entry.isfile()
                    or ".." in parts
                    or entry.name.startswith("/")
                ):
                    raise Damaged("famtui did not make it")
                (target := folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
                with open(target, "wb") as file:
                    shutil.copyfileobj(archive.extractfile(entry) or io.BytesIO(), file)
                os.utime(target, (entry.mtime, entry.mtime))
            while stream.read(2**16):  # its checksum comes last
                pass
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Damaged(f"it is cut short, damaged, or no backup ({error})") from error
    return codec.shaped(codec.decode_object(files.read(folder / ABOUT) or b""), About)


def _checkout() -> repo.Checkout:
    checkout = next(iter(repo.enclosing(roots.current_folder())), None)
    if checkout is None or checkout.owner(()):
        raise Refused(
            "This folder is not your own checkout of a repo.", remedy="Clone the project, and run it there."
        )
    return checkout


def _place(checkout: repo.Checkout) -> tuple[Path, Fam | None]:
    """Where it goes, and the fam that it replaces. Another copy of the repo keeps its own."""
    if (own := roots.fam_of(checkout)) and own.root.is_dir() and own.has_member(checkout):
        return own.root, own
    usual = f"fam-{repo.fam_id(checkout.root_commits())}"
    names = itertools.chain([usual], (f"{usual}-restored-{number}" for number in itertools.count(1)))
    return next(
        path for name in names if not files.exists(path := repo.real(registry.data_home() / name))
    ), None


def _rehome(fam: Fam, checkout: repo.Checkout) -> None:
    path = fam.root / manifest.FILE
    document = parse_toml(codec.decode_text(files.read(path) or b""))
    document["repo_paths"], document["object_stores"] = [str(checkout.top)], [str(checkout.object_stores[0])]
    fam.write(path, tomlkit.dumps(document).encode())


def _bring_commits(top: Path, bundle: Path, kept: str) -> Iterator[str]:
    """A branch that is here stays as it is. Gives each that the backup has other commits of, now under `kept`."""
    specs = (f"+{PINS}/*:{PINS}/*", f"+refs/heads/*:{kept}/*")
    fetching = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", str(bundle), *specs)
    git.run(top, *fetching, timeout=git.CHECKOUT_TIMEOUT)
    for line in git.run(top, "for-each-ref", "--format=%(objectname) %(refname)", kept).splitlines():
        commit, ref = line.split()
        branch = ref.removeprefix(f"{kept}/")
        if (present := git.commit_at(top, f"refs/heads/{branch}")) is None:
            git.run(top, "update-ref", f"refs/heads/{branch}", present := commit, "")
        if git.is_ancestor(top, commit, present):
            git.run(top, "update-ref", "-d", ref)
        else:
            yield branch


def _later_mail(old: Fam, new: Fam) -> list[message.Message]:
    unread = (
        one
        for box in old.mailboxes()
        for state in (message.NEW, message.PROCESSING)
        for one in message.readable(old, box, state)
    )
    return [one for one in unread if message.current(new, one) is None]


def _of_the_old(old: Fam, new: Fam) -> Iterator[str]:
    yield f"The fam in {from_home(old.root)} is moved aside, not deleted."
    yield "Its newer tasks, entries and changes go with it."
    if mail := _later_mail(old, new):
        yield f"Carries over {count(len(mail), 'unread message')} that came since."
    folders = [(box, state) for box in old.mailboxes() for state in (message.NEW, message.PROCESSING)]
    if torn := sum(
        len(files.names(message.folder(old, *at))) - len([*message.readable(old, *at)]) for at in folders
    ):
        yield f"It also keeps {count(torn, 'damaged file')} of unread mail."


def _commands(chosen: settings.Settings) -> list[str]:
    checks = (command for profile in chosen.profiles.values() for command in profile.commands)
    each = (
        chosen.worktrees.setup,
        *(agent.exec for agent in chosen.agents.values()),
        *checks,
        chosen.notify.command,
    )
    return list(dict.fromkeys(filter(None, each)))


def _lacks_the_trunk(checkout: repo.Checkout, about: About) -> bool:
    """What had landed is then missing from what agents would build on."""
    if not (about.trunk and about.head):
        return False
    return not (git.commit_at(checkout.top, about.head) and git.is_ancestor(checkout.top, about.head, "HEAD"))


def _put_in_place(staged: Path, root: Path, old: Fam | None, checkout: repo.Checkout, about: About) -> Report:
    new, notes = Fam(staged / backups.FOLDER), list[str]()
    if old:
        check_unused(old)
        outbox.finish(old)
        for one in _later_mail(old, new):
            new.write(message.path_of(new, one, message.NEW), files.read(message.path_of(old, one)) or b"")
    _rehome(new, checkout)
    if files.exists(bundle := staged / backups.BUNDLE):
        kept = f"{PINS}/restored-{os.urandom(3).hex()}"  # a later backup holds these too
        differing = list(_bring_commits(checkout.top, bundle, kept))
        if others := [branch for branch in differing if branch != about.trunk]:
            notes.append(f"{listed(others)} stayed as this repo has them. The backup's are under {kept}/.")
        if _lacks_the_trunk(checkout, about):
            source = f"{kept}/{about.trunk}" if about.trunk in differing else about.trunk
            notes.append(
                f"Your branch lacks commits that {about.trunk} had. "
                f"Before a night, run: git merge {shlex.quote(source)}"
            )
    os.chmod(new.root, 0o700)
    os.sync()
    if old:
        aside = root.with_name(
            f"replaced-{utc(old.clock(), '%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}-{root.name}"
        )
        files.move(root, aside)
        notes.append(f"The fam that was there is kept in {from_home(aside)}.")
    files.move(new.root, root)
    carry_out([founding.pointer_step(Fam(root), checkout)])
    summary = "\n".join(
        [f"Restored {about.name} to {from_home(root)}. `famtui doctor` checks its agents.", *notes]
    )
    return Report(summary, data={"root": str(root), "worktrees": about.worktrees})


@contextmanager
def restoring(path: Path) -> Iterator[Preview]:
    """The backup is unpacked and checked whole before the preview, beside where it will go."""
    gate.check_terminal()
    root, old = _place(checkout := _checkout())
    if old:
        check_unused(old)
    files.make_folder(root.parent)
    staged = files.staging_name(root.parent)
    try:
        try:
            with files.explained("unpack", path):
                staged.mkdir(0o700)
                about = unpack(path, staged)
        except Damaged as damage:
            raise Refused(
                f"{path} can't be restored: {damage.cause}.", remedy="Use another copy of it."
            ) from damage
        if about.format > FORMAT_VERSION:
            raise Refused(f"{path} has format version {about.format}.", remedy="Upgrade famtui.")
        if about.root_set and not checkout.has_any(filter(None, (*about.root_set, about.head))):
            raise Refused(
                f"{path} is of {about.name}, another project.", remedy="Run it in a full clone of that."
            )
        new = Fam(staged / backups.FOLDER)
        lines = [
            f"Restores {about.name} as it was at {local(about.made_at)}, for the repo in {from_home(checkout.top)}."
        ]
        lines += (
            [f"Gives {listed(about.worktrees, 12)} a worktree, where it has none."] if about.worktrees else []
        )
        lines += _of_the_old(old, new) if old else ()
        warnings = [
            f"Its settings run this, as you: {one_line(each, 300)}" for each in _commands(settings.load(new))
        ]
        if _lacks_the_trunk(checkout, about):
            warnings.append(
                f"Your branch lacks commits that {about.trunk} had. They come along, for you to merge."
            )
        yield Preview(
            f"Restore {about.name}?",
            "Restore",
            tuple(lines),
            lambda: _put_in_place(staged, root, old, checkout, about),
            tuple(warnings),
        )
    finally:
        scratch.remove(staged)
