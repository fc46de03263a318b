"""What every cell gets of this machine: the system, the toolchains, famtui, and a few variables."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from famstore.fam import registry, repo, settings
from famstore.fam.handles import Fam
from famstore.fam.settings import SandboxSettings
from famstore.sandbox import private
from famstore.sandbox.cell import Mount, is_in, readable, writable

SYSTEM = tuple(
    map(Path, ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/nix", "/snap", "/sys"))
)
ALSO_HIDDEN: set[Path] = set()
"""On a worker, the files of its certificate."""
_ROOTS_SECRETS = ("shadow", "shadow-", "gshadow", "gshadow-", "ssh", "ssl/private", "sudoers", "sudoers.d")
_MANAGERS = {
    "PYENV_ROOT": ".pyenv",
    "RUSTUP_HOME": ".rustup",
    "NVM_DIR": ".nvm",
    "RBENV_ROOT": ".rbenv",
    "NODENV_ROOT": ".nodenv",
    "GOENV_ROOT": ".goenv",
    "ASDF_DATA_DIR": ".asdf",
    "VOLTA_HOME": ".volta",
    "SDKMAN_DIR": ".sdkman",
    "FNM_DIR": ".local/share/fnm",
    "MISE_DATA_DIR": ".local/share/mise",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "UV_TOOL_DIR": ".local/share/uv/tools",
    "PIPX_HOME": ".local/share/pipx",
    "PNPM_HOME": ".local/share/pnpm",
    "JAVA_HOME": "",
    "GOROOT": "",
    "DOTNET_ROOT": "",
    "ANDROID_HOME": "",
    "HOMEBREW_PREFIX": "",
}
_BESIDE_THEM = (".tool-versions", ".python-version", ".config/mise", ".local/pipx", ".local/lib", ".ghcup")
_CERTIFICATES = re.compile(r"SSL_CERT_(FILE|DIR)|\w*_CA_(BUNDLE|CERTS)|\w*_CAINFO|PIP_CERT|NIX_SSL_CERT_FILE")
_USUAL = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|(COLOR)?TERM|NO_COLOR|TZ|LANG(UAGE)?|LC_\w+|GIT_CONFIG_NOSYSTEM"
    r"|(PYENV|RBENV|NODENV|GOENV)_VERSION|RUSTUP_(TOOLCHAIN|AUTO_INSTALL)|NVM_(BIN|INC)"
)


def _installation(folder: Path) -> Path:
    """A folder of programs may need what is beside it: a virtual environment, or a prefix such as Node's."""
    parent = folder.parent
    if "node_modules" in folder.parts:
        return Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    is_a_prefix = folder.name in ("bin", "condabin") and any(
        (parent / name).is_dir() for name in ("lib", "libexec")
    )
    is_mixed = parent in (Path.home(), Path.home() / ".local") or (parent / ".git").exists()
    return parent if is_a_prefix and not is_mixed else folder


def of_program(name: str) -> list[Path]:
    """Where a program on PATH really is."""
    if not (found := shutil.which(name)):
        return []
    folder = (script := repo.real(found)).parent
    return [Path(found), script if (whole := _installation(folder)) == folder else whole]


def _toolchains() -> Iterator[Path]:
    home = Path.home()
    yield from (
        Path(os.environ.get(name) or home / usual)
        for name, usual in _MANAGERS.items()
        if usual or name in os.environ
    )
    yield from (home / name for name in _BESIDE_THEM)
    on_path = (each for each in os.get_exec_path() if os.path.isabs(each))
    for folder in dict.fromkeys(one for each in on_path for one in (Path(each), repo.real(each))):
        yield from [] if any(is_in(folder, one) for one in SYSTEM) else [_installation(folder)]
    for name, value in os.environ.items():
        yield from map(Path, value.split(os.pathsep)) if _CERTIFICATES.fullmatch(name) else ()


def own_installation() -> list[Path]:
    packages = (spec.origin for name in ("famstore", "famtui") if (spec := find_spec(name)) and spec.origin)
    pythons = (Path(sys.prefix), Path(sys.base_prefix), repo.real(sys.executable).parents[1])
    found = [*pythons, *(Path(origin).parent for origin in packages)]
    return [*(each for each in found if not Path.home().is_relative_to(each)), *of_program("famtui")]


def hidden(fam: Fam) -> tuple[Path, ...]:
    places = [Path.home(), fam.root, private.everyones()]
    places += (folder for each in registry.checkouts(fam) for folder in (each.top, each.common_dir))
    roots = [Path("/etc", name) for name in _ROOTS_SECRETS] if os.geteuid() == 0 else []
    tls = settings.load(fam).cluster.tls
    keys = [
        each
        for each in (*tls.paths(fam)[2:] * bool(tls.cert), *ALSO_HIDDEN)
        if not any(is_in(each, one) for one in places)
    ]
    return tuple(dict.fromkeys([*places, *roots, *keys]))


def named(paths: Iterable[str]) -> list[Path]:
    return [Path(os.path.expanduser(each)) for each in paths]


def mounts(chosen: SandboxSettings, secret: Iterable[Path]) -> tuple[Mount, ...]:
    """A toolchain is left out if it is in a checkout, or would show one of the `secret` folders whole."""
    home, secret = Path.home(), tuple(secret)
    tools = (
        each
        for each in dict.fromkeys(_toolchains())
        if os.path.exists(each)
        and each.is_absolute()
        and not any(is_in(each, one) for one in SYSTEM)
        and not any(is_in(one, each) or (is_in(each, one) and one != home) for one in secret)
    )
    return (*readable(*tools, *own_installation(), *named(chosen.read)), *writable(*named(chosen.write)))


def linked_tools(commands: Iterable[str], secret: Iterable[Path]) -> list[Path]:
    """Where the programs that these commands start really are, for those that are only links on PATH."""
    names = {name for command in commands for name in re.findall(r"(?:^|[;&|]) *([\w.-]+)(?= |$)", command)}
    links = (name for name in names if (found := shutil.which(name)) and os.path.islink(found))
    hiding = [each for each in secret if each != Path.home()]
    return [
        path
        for name in links
        for path in of_program(name)[1:]
        if not any(is_in(path, each) for each in (*SYSTEM, *hiding))
        and not any(is_in(each, path) for each in secret)
    ]


def variables(pattern: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if re.fullmatch(pattern, name)}


def passed(chosen: SandboxSettings) -> dict[str, str]:
    return {name: os.environ[name] for name in chosen.env if name in os.environ}


def environment(chosen: SandboxSettings) -> dict[str, str]:
    usual = variables("|".join([_USUAL.pattern, _CERTIFICATES.pattern, *_MANAGERS]))
    return usual | {"UV_LINK_MODE": "copy"} | passed(chosen)


def files_in(command: str, secret: Iterable[Path]) -> list[Path]:
    """Those that a command of the operator's names by their whole paths. A folder is never among them."""
    found = []
    with suppress(ValueError):
        (words := shlex.shlex(command, posix=True, punctuation_chars=True)).whitespace_split = True
        for before, word in zip(["", *(split := list(words))], split, strict=False):
            path = Path(os.path.expanduser(re.sub(r"^\$(HOME|\{HOME\})/", "~/", word.rpartition("=")[2])))
            if ">" not in before and path.is_absolute() and os.path.isfile(path):
                around = _installation(path.parent)
                is_installed = around != path.parent and not any(is_in(each, around) for each in secret)
                found += [path, *([around, *of_program(str(path))] if is_installed else [])]
    return found
