"""For `doctor`: that the checks pass on the trunk, and fail when its code is broken."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from famstore import git
from famstore.checks import runner
from famstore.checks.runner import Verdict
from famstore.disk import files as disk
from famstore.evidence import files, judging, paths, trees
from famstore.evidence.observation import named
from famstore.fam import registry, settings
from famstore.fam.handles import Operator

_WORDS = "famtui doctor has broken this file"
# A build tool may parse these without running them, so they break only when they run.
_BREAKS = {
    "*.py": f"{{}}\nraise RuntimeError('{_WORDS}')\n",
    "*.js *.mjs *.cjs *.jsx *.ts *.mts *.tsx": f"{{}}\n;throw new Error('{_WORDS}')\n",
    "*.sh *.bash": f"#!/bin/sh\necho '{_WORDS}' >&2; exit 1\n{{}}",
    "*.go *.rs *.c *.cc *.cpp *.h *.java *.kt *.cs *.swift *.rb *.php *.pl *.ex *.lua *.zig": f"{{}}\n){_WORDS}(\n",
}
_BUILDS = ("setup.py", "*_build.py", "build.*", "*.config.*", "_version.py", "__about__.py", "/scripts", ".*")
_MOST_FILES = 2000


class Proof(Struct, frozen=True):
    can_pass: bool | None = None
    can_fail: bool | None = None
    """Each is None where it was not found out."""
    problem: str = ""
    output: str = ""
    note: str = ""


def _broken(top: Path, commit: str, chosen: settings.Settings) -> Iterator[tuple[str, files.Version]]:
    entries = (entry.partition("\t") for entry in git.fields(top, "ls-tree", "-r", "-z", commit))
    every = {path: files.Version(*about.split()[::2]) for about, _, path in entries}
    forms = {
        path: form
        for path, role in paths.roles(every, chosen).items()
        if role is paths.Role.CODE and every[path].is_a_file and not paths.matches(path, _BUILDS)
        for names, form in _BREAKS.items()
        if paths.matches(os.path.basename(path), tuple(names.split()))
    }
    chosen_paths = sorted(forms, key=lambda path: path.count("/"))[:_MOST_FILES]
    blobs, names = [every[path].blob for path in chosen_paths], list[str]()
    for path, data in zip(chosen_paths, files.contents(top, blobs, files.sizes(top, blobs)), strict=True):
        text = os.fsencode(forms[path].format(os.fsdecode(data)))
        names.append(disk.create(top / ".git" / f"broken-{len(names)}", text, sync=False).name)
    feed = "".join(f".git/{name}\n" for name in names)
    made = git.run(top, "hash-object", "-w", "--no-filters", "--stdin-paths", feed=feed).split()
    yield from (
        (path, every[path]._replace(blob=blob)) for path, blob in zip(chosen_paths, made, strict=True)
    )


def of_trunk(operator: Operator) -> Proof:
    chosen, head = (
        settings.load(fam := operator.fam),
        git.commit_at(registry.operator_checkout(fam).top, "HEAD"),
    )
    if not (head and (commands := chosen.checks("default"))):
        return Proof(
            note="No check commands are set, so nothing would test a change. `famtui config` sets them."
        )
    if (
        good := runner.run_checks(operator, head, commands, None, again=True, on=runner.HERE)
    ).verdict is not Verdict.PASSED:
        cause = good.cause or runner.blaming_nobody(good.results[-1], commands, "Your branch").cause
        return Proof(can_pass=False, problem=cause, output=good.output)
    note = f"They wrote no report at {named(chosen.reports)}, so famtui can't name tests." * bool(
        chosen.reports and not good.tests
    )
    with runner.workbench(fam, head) as bench:
        if (broken := trees.replacing(bench.top, head, _broken(bench.top, head, chosen))) == head:
            return Proof(
                True, note=f"famtui knows no source file here to break, so they may be unable to fail. {note}"
            )
        bad = runner.run_checks(
            operator, broken, commands, None, source=bench.checkout, to_the_end=True, on=runner.HERE
        )
    if why := judging.trouble(bad, "with the code broken"):
        return Proof(True, note=f"It is not known whether they can fail: {why}. {note}")
    if bad.verdict is Verdict.PASSED or (good.tests and bad.tests == good.tests):
        return Proof(
            True,
            False,
            f"{'The checks' if bad.verdict is Verdict.PASSED else 'The tests'} still pass with the source files "
            "broken, so they don't test the checkout that they run in. Look for code that is installed from "
            "elsewhere, or a status that is thrown away. `famtui config` has the commands and the set-up.",
        )
    if passing := [each.name for each in bad.results if each.passed]:
        note = f"With the source files broken, this still passes: {named(passing)}. {note}"
    return Proof(True, True, note=note.strip())
