"""A repo's set-up and test commands, where its files leave no doubt. They write JUnit XML where the runner can."""

import re
import shlex
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from famstore import git
from famstore.disk import codec, files
from famstore.errors import Damaged

REPORT = ".famtui-junit.xml"
_FOR_TESTS = ("test", "tests", "testing", "dev")
_NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
}
_PYTEST = f"--continue-on-collection-errors --junitxml={REPORT}"
_NODE = "--test-reporter={} --test-reporter-destination={}"


class Offer(Struct, frozen=True):
    command: str = ""
    setup: str = ""
    junit: str = ""
    under_make: str = ""
    """A variable that makes the runner write the report, whatever starts it."""


def _text(path: Path) -> str:
    with suppress(Damaged):
        return codec.decode_text(files.read(path) or b"")
    return ""


def _table(found: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def _node_install(top: Path, package: codec.Json) -> str:
    named, _, version = str(package.get("packageManager", "npm")).partition("@")
    usual = f"{named} install" if named in ("pnpm", "yarn") else "npm install --no-package-lock"
    found = next((command for name, command in _NODE_LOCKS.items() if files.exists(top / name)), usual)
    is_modern = files.exists(top / ".yarnrc.yml") or (named == "yarn" and not version.startswith("1."))
    return (
        found.replace("--frozen-lockfile", "--immutable") if found.startswith("yarn") and is_modern else found
    )


def _node(top: Path) -> Offer | None:
    try:
        package = codec.decode_object(_text(top / "package.json").encode())
    except Damaged:
        return None
    if not (script := str(_table(package, "scripts").get("test", ""))) or "no test specified" in script:
        return None
    needs, install = (
        _table(package, "dependencies") | _table(package, "devDependencies"),
        _node_install(top, package),
    )
    manager, last = install.split()[0], re.split(r"&&|;", script)[-1].strip()
    offer, then = (
        Offer(
            f"{manager} {'run ' * (manager == 'pnpm')}test", install * bool(needs or "workspaces" in package)
        ),
        " --" * (manager == "npm"),
    )
    if "reporter" in script:
        return offer
    if re.search(r"\b(node|tsx) (.* )?--test\b", script):
        variable = f"NODE_OPTIONS='{_NODE.format('spec', 'stdout')} {_NODE.format('junit', REPORT)}' "
        return replace(offer, command=variable + offer.command, junit=REPORT, under_make=variable)
    if re.match(r"vitest\b", last):
        flags = f"--run --reporter=default --reporter=junit --outputFile.junit={REPORT}"
        return replace(offer, command=f"{offer.command}{then} {flags}", junit=REPORT)
    if re.match(r"jest\b", last) and "jest-junit" in needs:
        flags = "--reporters=default --reporters=jest-junit"
        command = f"JEST_JUNIT_OUTPUT_FILE={REPORT} {offer.command}{then} {flags}"
        return replace(offer, command=command, junit=REPORT)
    return offer


def _group(groups: dict[str, Any], name: str) -> list[str]:
    """As pip can't read a dependency group before 25.1."""
    listed, others = groups.get(name), {key: value for key, value in groups.items() if key != name}
    return [
        found
        for each in (listed if isinstance(listed, list) else ())
        for found in (
            _group(others, str(each.get("include-group"))) if isinstance(each, dict) else [str(each)]
        )
    ]


def _pip(top: Path, project: codec.Json, extra: str, group: str) -> str:
    names = (
        f"{a}requirements{b}.txt"
        for word in _FOR_TESTS
        for a, b in (("", f"-{word}"), ("", f"_{word}"), ("", f"/{word}"), (f"{word}-", ""), (f"{word}/", ""))
    )
    lists = ["requirements.txt", *[name for name in names if files.exists(top / name)][:1]]
    is_a_package = (
        files.exists(top / "setup.py")
        or "build-system" in project
        or ("project" in project and (top / "src").is_dir())
    )
    plain = [] if is_a_package else _table(project, "project").get("dependencies", [])
    plain = [
        *plain,
        *([] if is_a_package else _group(_table(project, "project", "optional-dependencies"), extra)),
    ]
    words = ["-e", f".[{extra}]" if extra else "."] * is_a_package
    words += (word for name in lists if files.exists(top / name) for word in ("-r", name))
    words += dict.fromkeys([*map(str, plain), *_group(_table(project, "dependency-groups"), group), "pytest"])
    return f"python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install -q {shlex.join(words)}"


def _python(top: Path) -> Offer | None:
    text, project = _text(top / "pyproject.toml"), dict[str, Any]()
    with suppress(tomllib.TOMLDecodeError):
        project = tomllib.loads(text)
    is_configured = files.exists(top / "pytest.ini") or "pytest" in _table(project, "tool")
    is_python = text or any(
        files.exists(top / name) for name in ("setup.py", "setup.cfg", "requirements.txt")
    )
    patterns = (":(glob)**/test_*.py", ":(glob)**/*_test.py")
    if not (is_configured or (is_python and git.ask(top, "ls-files", "--", *patterns))):
        return None
    extras, groups = _table(project, "project", "optional-dependencies"), _table(project, "dependency-groups")
    extra, group = (next((name for name in _FOR_TESTS if name in table), "") for table in (extras, groups))
    if not extra and (
        found := re.search(
            r"extras_require(?s:.*?)\b(tests?|testing|dev)\b['\"]? *[:=]",
            _text(top / "setup.py") + _text(top / "setup.cfg"),
        )
    ):
        extra = found[1]
    offer = Offer(
        f".venv/bin/python -m pytest {_PYTEST}",
        _pip(top, project, extra, group),
        REPORT,
        f"PYTEST_ADDOPTS='{_PYTEST}' ",
    )
    if not files.exists(top / "uv.lock"):
        return offer
    chosen = f" --extra {extra}" * bool(extra) + f" --group {group}" * (group not in ("", "dev"))
    lacking = " --with pytest" * ('name = "pytest"' not in _text(top / "uv.lock"))
    return replace(
        offer,
        command=f"uv run --frozen{lacking} python -m pytest {_PYTEST}",
        setup=f"uv sync --frozen{chosen}",
    )


def _go(top: Path) -> Offer | None:
    if not files.exists(top / "go.mod"):
        return None
    return (
        Offer(f"gotestsum --junitfile {REPORT} ./...", "", REPORT)
        if shutil.which("gotestsum")
        else Offer("go test ./...")
    )


def offer(top: Path) -> Offer:
    """A Makefile's `test` is the project's own word. Otherwise there must be just one kind of project."""
    rust = Offer("cargo test") if files.exists(top / "Cargo.toml") else None
    found = list(filter(None, [_python(top), _node(top), _go(top), rust]))
    makefile = next(filter(None, (_text(top / name) for name in ("GNUmakefile", "makefile", "Makefile"))), "")
    if re.search(r"^(?:[\w.-]+ +)*test(?: +[\w.-]+)* *:(?!:?=)", makefile, re.MULTILINE):
        variables = "".join(each.under_make for each in found)
        setup = " && ".join(each.setup for each in found if each.setup)
        return Offer(f"{variables}make test", setup, REPORT * bool(variables))
    return found[0] if len(found) == 1 else Offer()
