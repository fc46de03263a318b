"""The two trees of a comparison: the base's tests on a change's code, and its tests on the base's code.

Both keep the change's own dependencies, so a manifest gives up only the parts that configure the tests.
"""

import configparser
import io
import json
import os
import posixpath
from collections.abc import Iterable, Iterator, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from famstore import git
from famstore.disk import codec
from famstore.errors import Damaged
from famstore.evidence import files, paths
from famstore.evidence.files import Version
from famstore.evidence.paths import Role
from famstore.fam.settings import Settings


def _parsed(name: str, data: bytes) -> MutableMapping[str, Any]:
    text = codec.decode_text(data)
    if name.endswith(".json"):
        return codec.decode_object(data) if data else {}
    if name.endswith(".toml"):
        return tomlkit.parse(text).unwrap()
    (parser := configparser.ConfigParser(interpolation=None)).read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}


def _written(name: str, table: MutableMapping[str, Any]) -> str:
    if not name.endswith(".cfg"):
        return json.dumps(table, indent=2) if name.endswith(".json") else tomlkit.dumps(table)
    (parser := configparser.ConfigParser(interpolation=None)).read_dict(table)
    parser.write(text := io.StringIO())
    return text.getvalue()


def _with_the_old_tests(name: str, before: bytes, after: bytes) -> bytes:
    try:
        old, new, differs = _parsed(name, before), _parsed(name, after), False
        for *above, last in (key.split(".") for key in paths.TEST_KEYS[name]):
            was, now = old, new
            for part in above:
                was = was.get(part, {})
                now = now.setdefault(part, {}) if was else now.get(part, {})
            if was.get(last) != now.get(last):
                differs = True
                now.update({last: was[last]}) if last in was else now.pop(last)
        return _written(name, new).encode() if differs else after
    except (Damaged, ValueError, AttributeError, configparser.Error, tomlkit.exceptions.TOMLKitError):
        return before


def _manifest(top: Path, one: files.Changed) -> Version:
    if not one.after.is_a_file:
        return one.before
    blobs = (one.before.blob, one.after.blob)
    before, after = files.contents(top, blobs, files.sizes(top, blobs))
    data = _with_the_old_tests(posixpath.basename(one.path), before, after)
    return Version(one.after.mode, git.run(top, "hash-object", "-w", "--stdin", feed=os.fsdecode(data)))


def replacing(top: Path, commit: str, versions: Iterable[tuple[str, Version]]) -> str:
    """A commit like that one, but for these paths. It uses the index of `top`, which is a scratch checkout."""
    ordered = sorted(versions, key=lambda each: each[1].is_there)
    if not ordered:
        return commit
    git.run(top, "read-tree", commit)
    entries = "".join(f"{mode} {blob}\t{path}\0" for path, (mode, blob) in ordered)
    git.run(top, "update-index", "--add", "--replace", "-z", "--index-info", feed=entries)
    return git.scaffold(top, git.run(top, "write-tree", "--missing-ok"), commit)


def _tests(top: Path, changed: list[files.Changed], chosen: Settings) -> Iterator[tuple[str, Version]]:
    """As they were before."""
    for one, role in zip(changed, paths.roles((one.path for one in changed), chosen).values(), strict=True):
        if role in paths.OF_THE_TESTS:
            yield one.path, _manifest(top, one) if role is Role.MANIFEST else one.before


def crossed(top: Path, base: str, commit: str, chosen: Settings) -> tuple[str, str]:
    """The commit with the old tests, and the one with the old code."""
    changed = files.changed(top, base, commit)
    roles = paths.roles((one.path for one in changed), chosen)
    code = ((one.path, one.before) for one in changed if roles[one.path] in (Role.CODE, Role.OTHER))
    return replacing(top, commit, _tests(top, changed, chosen)), replacing(top, commit, code)


def with_old_dependencies(top: Path, base: str, commit: str, chosen: Settings) -> str:
    """The base, with only the change's tests and their configuration."""
    changed = files.changed(top, commit, base)
    return replacing(top, base, _tests(top, changed, chosen))
