"""A repo's test command, where its files leave no doubt."""

import re
from contextlib import suppress
from pathlib import Path

from famstore.disk import codec, files
from famstore.errors import Damaged

_NODE_LOCKS = {
    "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "pnpm test"),
    "yarn.lock": ("yarn install --frozen-lockfile", "yarn test"),
    "package-lock.json": ("npm ci", "npm test"),
}


def _text(path: Path) -> str:
    with suppress(Damaged):
        return codec.decode_text(files.read(path) or b"")
    return ""


def _node(top: Path) -> tuple[str, ...]:
    """Checks run in a clean checkout, so they install what they need."""
    with suppress(Damaged, KeyError, TypeError):
        package = codec.decode_object(_text(top / "package.json").encode())
        if "no test specified" not in package["scripts"]["test"]:
            locked = (commands for name, commands in _NODE_LOCKS.items() if files.exists(top / name))
            steps = next(locked, ("npm install", "npm test"))
            return steps if package.get("dependencies") or package.get("devDependencies") else steps[1:]
    return ()


def _python(top: Path) -> tuple[str, ...]:
    configured = files.exists(top / "pytest.ini") or "[tool.pytest" in _text(top / "pyproject.toml")
    runner = "uv run " if files.exists(top / "uv.lock") else ""
    return (f"{runner}pytest",) if configured else ()


def commands(top: Path) -> tuple[str, ...]:
    """A Makefile's `test` is the project's own word. Otherwise there must be just one kind of project."""
    makefiles = (_text(top / name) for name in ("GNUmakefile", "makefile", "Makefile"))
    if re.search(
        r"^(?:[\w.-]+ +)*test(?: +[\w.-]+)* *:(?!:?=)", next(filter(None, makefiles), ""), re.MULTILINE
    ):
        return ("make test",)
    by_file: dict[str, tuple[str, ...]] = {"Cargo.toml": ("cargo test",), "go.mod": ("go test ./...",)}
    found = [steps for name, steps in by_file.items() if files.exists(top / name)]
    found += filter(None, [_node(top), _python(top)])
    return found[0] if len(found) == 1 else ()
