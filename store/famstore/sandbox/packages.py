"""The package managers' settings, less their tokens, and the hosts that those lead to."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from famstore.errors import Refused
from famstore.execution import Job, executor
from famstore.fam import repo
from famstore.sandbox import access, proxy

_IN_HOME = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".config/pnpm/rc"),
    *(
        ".config/pip/pip.conf",
        ".pip/pip.conf",
        "Library/Application Support/pip/pip.conf",
        ".config/uv/uv.toml",
    ),
    *(".cargo/config.toml", ".cargo/config", ".condarc", ".gemrc", ".config/go/env"),
)
_OF_THE_SYSTEM = ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc")
_NAMING_A_FILE = ("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "NPM_CONFIG_GLOBALCONFIG")
_VARIABLES = (
    r"(?i:(PIP|UV|NPM_CONFIG|YARN|COREPACK|CARGO_(REGISTRIES|NET|HTTP))_\w+)"
    r"|GO(PROXY|SUMDB|NOSUMDB|PRIVATE|FLAGS)"
)
# Its proxy is the operator's own, and its cache is in their home: neither is there inside.
_LEFT_OUT = re.compile(
    r"auth|token|passw|secret|credential|user_?name|(?<![a-z])(key|proxy)\b|_proxy|cache|prefix", re.I
)
_URL = re.compile(r"""https?://[^\s"',|<>()\]]+""")
_ASKING = {
    "npm": ("config", "get", "registry"),
    "pip": ("download", "--help"),
    "go": ("env", "GOPROXY"),
}


def _without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s@]+@", "", text)


def _harmless(text: str) -> str:
    lines = (
        line
        for line in text.splitlines(True)
        if not _LEFT_OUT.search(re.split(r"=|: | +\"", _URL.sub("", line))[0])
    )
    return _without_passwords("".join(lines))


def settings() -> dict[str, str]:
    """By their paths in a home."""
    places = {name: Path.home() / name for name in _IN_HOME}
    places |= {
        f".config/famtui/{name}": Path(os.environ[name]) for name in _NAMING_A_FILE if name in os.environ
    }
    if cargo := os.environ.get("CARGO_HOME"):
        places[".cargo/config.toml"] = Path(cargo, "config.toml")
    return {name: _harmless(f"{text}\n") for name, path in places.items() if (text := repo.read_line(path))}


def environment() -> dict[str, str]:
    found = {
        name: _without_passwords(value)
        for name, value in access.variables(_VARIABLES).items()
        if not _LEFT_OUT.search(name)
    }
    return found | {
        name: str(Path.home() / ".config/famtui" / name) for name in _NAMING_A_FILE if name in found
    }


def certificates(texts: Iterable[str]) -> Iterator[Path]:
    for text in texts:
        named = re.findall(
            r"""(?im)^\s*(?:cafile|cert|cainfo|ssl_verify)\s*[=:]\s*["']?([~/][^"'\n]*)""", text
        )
        yield from access.named(map(str.strip, named))


def hosts_in(texts: Iterable[str]) -> set[str]:
    found = set()
    for url in (url for text in texts for url in _URL.findall(re.sub(r"(?m)^\s*[#;].*", "", text))):
        with suppress(ValueError):
            if host := (parts := urlsplit(url)).hostname:
                found.add(proxy.name_of(host, parts.port or 443))
    return found


def configured() -> set[str]:
    """The hosts that the settings and the variables name."""
    system = (_harmless(repo.read_line(Path(path))) for path in _OF_THE_SYSTEM)
    return hosts_in([*settings().values(), *environment().values(), *system])


def asked() -> set[str]:
    """Where the installed ones say that they fetch from. It takes a second or so."""
    answers = list[str]()
    for name, arguments in _ASKING.items():
        with suppress(Refused):
            if shutil.which(name):
                said = executor.run(Job([name, *arguments], Path("/"), 30, {"COLUMNS": "500"})).out
                answers += (
                    re.findall(r"--index-url.*?\(default (\S+)\)", said, re.S)[:1]
                    if name == "pip"
                    else [said]
                )
    return hosts_in(answers)
