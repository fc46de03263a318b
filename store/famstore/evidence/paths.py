"""What a changed path is: code, a test, what configures the tests, a list of dependencies, or neither."""

import posixpath
import re
from collections.abc import Iterable
from enum import Enum, auto
from fnmatch import translate
from functools import lru_cache

from famstore.checkouts.manifests import MANIFESTS
from famstore.fam.settings import Settings

_TESTS = (
    *(
        "test",
        "tests",
        "/testing",
        "/t",
        "spec",
        "__tests__",
        "__mocks__",
        "e2e",
        "testdata",
        "__snapshots__",
    ),
    *(
        "test_*.*",
        "test-*.*",
        "*_test.*",
        "*-test.*",
        "*_tests.*",
        "tests.*",
        "test.*",
        "*.test.*",
        "*.spec.*",
    ),
    *("*_spec.*", "*Test.*", "*Tests.*", "*.bats", "*.snap"),
)
_CONFIGURATION = (
    *("Makefile", "makefile", "GNUmakefile", "*.mk", "justfile", "Taskfile.y*ml", "Rakefile", "run*test*.sh"),
    *(
        "conftest.py",
        "pytest.ini",
        "pytest.toml",
        ".pytest.*",
        "tox.ini",
        "tox.toml",
        "noxfile.py",
        ".coveragerc",
    ),
    *(
        "jest.*",
        "vitest.*",
        "vite.config.*",
        ".mocharc*",
        "ava.config.*",
        "playwright.config.*",
        "karma.conf.*",
    ),
    *("setupTests.*", "nextest.toml", "/.cargo", ".rspec", "phpunit.xml*", "sitecustomize.py", ".npmrc"),
    *("/.venv", "/node_modules"),  # a check finds its programs there
)
TEST_KEYS = {
    "package.json": ("scripts", "jest", "mocha", "ava", "tap", "c8", "nyc"),
    "pyproject.toml": tuple(
        f"tool.{name}"
        for name in ("pytest", "coverage", "tox", "hatch.envs", "pdm.scripts", "poe", "taskipy")
    ),
    "setup.cfg": ("tool:pytest", "coverage:run", "coverage:report"),
    "Cargo.toml": ("test", "package.autotests", "lib.test", "lib.doctest", "lib.harness"),
}
"""The manifests that also configure the tests, and the parts of each that do."""
CI = (
    *(
        "/.github/workflows",
        "/.github/actions",
        "/.gitea/workflows",
        "/.forgejo/workflows",
        "/.ci",
        "/.circleci",
    ),
    *(
        ".gitlab-ci.yml",
        "/.gitlab/ci",
        "/.buildkite",
        "/.woodpecker*",
        "/.drone.yml",
        "/.travis.yml",
        "Jenkinsfile",
    ),
    *("azure-pipelines*.y*ml", "/bitbucket-pipelines.yml", "/.pre-commit-config.yaml", "CODEOWNERS"),
)
_PROSE = (
    *(
        "*.md",
        "*.mdx",
        "*.rst",
        "*.txt",
        "*.adoc",
        "/doc",
        "/docs",
        "LICENSE*",
        "README*",
        "CHANGE*",
        "AUTHORS*",
    ),
    *(
        "*.png",
        "*.jpg",
        "*.jpeg",
        "*.gif",
        "*.svg",
        "*.ico",
        "*.pdf",
        ".gitignore",
        ".editorconfig",
        "/.github",
    ),
)
_REQUIREMENTS = r"([^/]+/)?([^/]*requirements[^/]*|requirements/[^/]+)\.(txt|in)"
_SCRIPT = (
    r"(?:\b(?:(?:ba|da|z)?sh|python[\d.]*|node|ruby|perl)(?: +-\w+)* +|(?:^|[;&|(]) *(?=[\w.-]+/))([\w./-]+)"
)


class Role(Enum):
    CODE = auto()
    TEST = auto()
    CONFIGURATION = auto()
    """Of the tests."""
    MANIFEST = auto()
    """It has both dependencies and the tests' configuration."""
    DEPENDENCIES = auto()
    OTHER = auto()


OF_THE_TESTS = (Role.TEST, Role.CONFIGURATION, Role.MANIFEST)


@lru_cache(maxsize=32)
def _compiled(patterns: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Those for a path from the top, and those for a name at any depth."""
    whole, names = ["(?!)"], ["(?!)"]
    for pattern in patterns:
        forms = {pattern.strip("/"), pattern.strip("/").removeprefix("**/")}
        (whole if "/" in pattern.rstrip("/") else names).extend(map(translate, forms))
    return re.compile("|".join(whole)), re.compile("|".join(names))


def matches(path: str, patterns: tuple[str, ...]) -> bool:
    """A pattern matches a path or any folder above it. One with no slash matches at any depth.

    Unlike in a .gitignore, `*` crosses slashes. Settings rely on that, so these are not pathspec's patterns.
    """
    (whole, names), parts = _compiled(patterns), path.split("/")
    return any(names.match(part) or whole.match("/".join(parts[:end])) for end, part in enumerate(parts, 1))


@lru_cache(maxsize=2**14)
def _role(path: str, chosen: tuple[str, ...], commands: tuple[str, ...]) -> Role:
    name = posixpath.basename(path)
    scripts = {posixpath.normpath(found) for command in commands for found in re.findall(_SCRIPT, command)}
    if re.fullmatch(_REQUIREMENTS, path):
        return Role.DEPENDENCIES
    is_other = matches(path, (*_PROSE, *CI)) and name != "CMakeLists.txt"
    may_run = name.endswith((".py", ".sh")) or path in scripts or matches(path, (*chosen, *MANIFESTS))
    if is_other and not (may_run or matches(posixpath.dirname(path), _TESTS)):
        return Role.OTHER
    if matches(path, chosen or (*_TESTS, *_CONFIGURATION, *TEST_KEYS)) or (path in scripts and not chosen):
        if name in TEST_KEYS and not matches(posixpath.dirname(path), ("/.venv", "/node_modules", *_TESTS)):
            return Role.MANIFEST
        return Role.CONFIGURATION if matches(path, _CONFIGURATION) else Role.TEST
    if matches(name, MANIFESTS) and name != "setup.py":
        return Role.DEPENDENCIES
    return Role.OTHER if is_other else Role.CODE


def roles(paths: Iterable[str], chosen: Settings) -> dict[str, Role]:
    """A script that a check command runs is a test, unless the settings list the tests themselves."""
    commands = chosen.commands
    return {path: _role(path, chosen.review.tests, commands) for path in paths}
