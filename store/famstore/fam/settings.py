"""The fam's settings, from `.famtui/settings.toml`.

A wrong setting never stops mail: it keeps its default, and is listed in `problems` for the operator.
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Collection
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin
from zlib import crc32

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from famstore import programs
from famstore.disk import codec, files
from famstore.errors import Damaged, Refused
from famstore.fam import console as console_names
from famstore.fam import names
from famstore.fam.handles import Fam
from famstore.fam.manifest import toml_tables
from famstore.text import listed, one_line, parse_duration

S = TypeVar("S", bound=Struct)
ROLES = ("implementer", "reviewer", "coordinator", "researcher")


class Thresholds(Struct, frozen=True):
    stuck_after: float = 600
    backlog_after: float = 1800
    silent_after: float = 1800
    idle_after: float = 1800
    failing_after: float = 300


class ConsoleSettings(Struct, frozen=True):
    theme: Annotated[str, console_names.theme] = ""
    bell: bool = True


def _program(name: str) -> str:
    if name and name not in programs.NAMES:
        remedy = names.suggestion(name, programs.NAMES, f"It knows {listed(programs.NAMES)}.")
        raise Refused(f"famtui knows no program {one_line(name, 70)!r}.", remedy=remedy)
    return name


def is_plain(words: str) -> bool:
    """Whether it means nothing special to a shell, or in a program's list of allowed commands."""
    return bool(re.fullmatch(r"[^;&|<>()$`*?'\"\\\x00-\x1f]+", words))


def _first_words(commands: tuple[str, ...]) -> tuple[str, ...]:
    """A closing `*`, as agent programs' own lists have, says nothing more."""
    plain = tuple(" ".join(re.sub(r"[ :]\*\s*$", "", command).split()) for command in commands)
    for command in plain:
        if not is_plain(command):
            raise Refused(
                f"{one_line(command, 70)!r} is not a command's first words.",
                remedy='Give plain ones, such as "npm install".',
            )
    return plain


class AgentSettings(Struct, frozen=True):
    program: Annotated[str, _program] = ""
    role: str = ""
    autonomy: Literal["", "work", "mail"] = ""
    allow: Annotated[tuple[str, ...], _first_words] = ()
    args: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    exec: str = ""
    family: str = ""

    @property
    def usual_role(self) -> str:
        """The one of `ROLES` that its role is, however that is spelt. Empty for none, or one of the user's own."""
        if (role := self.role.strip().lower()) in ("", *ROLES):
            return role
        from difflib import get_close_matches

        return "".join(get_close_matches(role, ROLES, 1, 0.8))


class ReviewSettings(Struct, frozen=True):
    timeout: float = 900
    hasty_within: float = 30
    sensitive: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    """Unless they are set, those of the usual stacks."""
    parallel: Annotated[int, Meta(ge=1, le=256)] = 0
    """Unless it is set, `Settings.slots` works it out."""


def _hosts(hosts: tuple[str, ...]) -> tuple[str, ...]:
    for host in hosts:
        found = re.fullmatch(r"(?:\*|(?:\*\.)?[\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?", host, re.I | re.A)
        if not found or not 0 < int(found[1] or 1) < 2**16:
            raise Refused(
                f"{one_line(host, 70)!r} is not a host.", remedy='Give "example.org" or "localhost:5432".'
            )
    return hosts


def _paths(paths: tuple[str, ...]) -> tuple[str, ...]:
    for each in (each for each in paths if not os.path.isabs(os.path.expanduser(each))):
        raise Refused(f"{one_line(each, 70)!r} is not a whole path.", remedy="Start it with / or ~/.")
    return paths


def _variables(given: tuple[str, ...]) -> tuple[str, ...]:
    for each in (each for each in given if not each.isidentifier()):
        cause = f"{one_line(each.partition('=')[0], 70)!r} must be only a variable's name."
        raise Refused(cause, remedy="Its value is the one that famtui is started with.")
    return given


class SandboxSettings(Struct, frozen=True):
    enabled: bool = True
    read: Annotated[tuple[str, ...], _paths] = ()
    write: Annotated[tuple[str, ...], _paths] = ()
    env: Annotated[tuple[str, ...], _variables] = ()
    mcp: tuple[str, ...] = ()
    hosts: Annotated[tuple[str, ...], _hosts] = ()
    engine: Literal["", "srt"] = ""


def _report(pattern: str) -> str:
    parts = PurePosixPath(pattern).parts
    if pattern and not (parts and all(re.fullmatch(r"\*\*|(?!\.\.$|.*\*\*)[^/\0]+", part) for part in parts)):
        raise Refused(
            f"{one_line(pattern, 70)!r} is not a path in the checkout.",
            remedy='Give one such as "report.xml".',
        )
    return pattern


class Profile(Struct, frozen=True):
    commands: tuple[str, ...] = ()
    junit: Annotated[str, _report] = ""


class WorktreeSettings(Struct, frozen=True):
    setup: str = ""
    include_on: tuple[str, ...] = ()
    """The workers that get the files of `.worktreeinclude`."""


def _destination(ssh: str) -> str:
    if not re.fullmatch(r"[^-\s]\S*", ssh) or re.fullmatch(r"[^:]+:\d+", ssh):
        raise Refused(
            "It must be a host as ssh takes it.",
            remedy='Give one such as "me@box1". A port and other options go in ~/.ssh/config.',
        )
    return ssh


class WorkerSettings(Struct, frozen=True):
    ssh: Annotated[str, _destination] = ""
    slots: Annotated[int, Meta(ge=1, le=256)] = 1


def _scheduler(address: str) -> str:
    if address and not re.fullmatch(r"tls://[\w.:\[\]-]+:\d{1,5}", address):
        raise Refused("It must be a TLS address.", remedy='Give one such as "tls://dask.example.org:8786".')
    return address


class Certificates(Struct, frozen=True):
    ca: str = ""
    cert: str = ""
    key: str = ""

    def paths(self, fam: Fam) -> tuple[Path, Path, Path]:
        """A relative one is beside the settings. The key may be in the certificate's file."""
        ca, cert, key = (
            fam.own / os.path.expanduser(each) for each in (self.ca, self.cert, self.key or self.cert)
        )
        return ca, cert, key


class ClusterSettings(Struct, frozen=True):
    scheduler: Annotated[str, _scheduler] = ""
    tls: Certificates = Certificates()


class ContractSettings(Struct, frozen=True):
    folders: tuple[str, ...] = ()


class LoopSettings(Struct, frozen=True):
    timeout: float = 1800
    max_wakes: Annotated[int, Meta(ge=1)] = 30
    retry_after: float = 1
    quota_wait: float = 900
    ask_wait: float = 120


class NotifySettings(Struct, frozen=True):
    command: str = ""
    urls: tuple[str, ...] = ()


def _web_address(url: str) -> str:
    if url and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", url):
        raise Refused(
            "It must be the forge's web address, with no login.",
            remedy='Give one such as "https://git.example.org".',
        )
    return url.rstrip("/")


class ForgeSettings(Struct, frozen=True):
    remote: str = "origin"
    kind: Literal["", "github", "gitea", "forgejo"] = ""
    url: Annotated[str, _web_address] = ""
    token_command: str = ""


class Settings(Struct, frozen=True):
    thresholds: Thresholds = Thresholds()
    console: ConsoleSettings = ConsoleSettings()
    loop: LoopSettings = LoopSettings()
    review: ReviewSettings = ReviewSettings()
    profiles: dict[str, Profile] = {}
    worktrees: WorktreeSettings = WorktreeSettings()
    contracts: ContractSettings = ContractSettings()
    notify: NotifySettings = NotifySettings()
    sandbox: SandboxSettings = SandboxSettings()
    forge: ForgeSettings = ForgeSettings()
    workers: dict[str, WorkerSettings] = {}
    cluster: ClusterSettings = ClusterSettings()
    keys: dict[str, str] = {}
    agents: dict[str, AgentSettings] = {}
    problems_in: dict[str, list[str]] = {}
    """By table. Under "" are those that belong to none, and so may be hiding any setting."""
    roster: tuple[str, ...] = ()
    """The one that they were judged by."""

    def has_left(self, name: str) -> bool:
        return bool(self.roster) and name not in (*self.roster, names.OPERATOR)

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(problem for found in self.problems_in.values() for problem in found)

    def agent(self, name: str) -> AgentSettings:
        return self.agents.get(name, AgentSettings())

    def checks(self, *profiles: str) -> tuple[str, ...]:
        """The commands of these profiles, each once. Refused if the settings don't say for certain."""
        problems = [each for name in ("", "profiles", "worktrees") for each in self.problems_in.get(name, ())]
        for name in (name for name in profiles if problems or name not in ("default", *self.profiles)):
            cause = " ".join([f"The settings for the profile {name} are missing or wrong.", *problems[:1]])
            raise Refused(cause, remedy="The operator corrects them with `famtui config`.")
        found = (command for name in profiles for command in self.profiles.get(name, Profile()).commands)
        return tuple(dict.fromkeys(filter(str.strip, found)))

    @property
    def commands(self) -> tuple[str, ...]:
        """Those of every profile, as they are written."""
        return tuple(command for profile in self.profiles.values() for command in profile.commands)

    @property
    def has_checks(self) -> bool:
        return any(map(str.strip, self.commands))

    @property
    def has_workers(self) -> bool:
        return bool(self.workers or self.cluster.scheduler)

    @property
    def reports(self) -> tuple[str, ...]:
        """Where the checks write JUnit XML."""
        return tuple(sorted({profile.junit for profile in self.profiles.values()} - {""}))

    @property
    def slots(self) -> int:
        """How many checks run at once here. They can meet only outside the sandbox, or on what it shares."""
        box = self.sandbox
        shares = box.write or any(":" in host for host in box.hosts) or box.engine or sys.platform == "darwin"
        return self.review.parallel or (
            1 if shares or not box.enabled else max(min((os.cpu_count() or 1) // 2, 4), 1)
        )

    @property
    def checks_fingerprint(self) -> str:
        """Changes with any setting that could change how the checks end."""
        terms = (sorted(self.profiles.items()), self.worktrees.setup, self.review.timeout)
        return f"{crc32(ascii(terms + (self.sandbox,) * self.sandbox.enabled).encode()):08x}"

    def family_of(self, name: str) -> str:
        agent = self.agent(name)
        return (agent.family or " ".join(agent.command) or agent.program).lower()

    def implementers(self, actors: Collection[str]) -> list[str]:
        """Those who are offered tasks. One with a role of the user's own is, if nobody else would be."""
        agents = {name: self.agent(name) for name in actors}
        usual = [
            name for name, each in agents.items() if each.usual_role == "implementer" or not each.role.strip()
        ]
        return usual or [name for name, each in agents.items() if not each.usual_role]


def path(fam: Fam) -> Path:
    return fam.own / "settings.toml"


def machines_path() -> Path:
    """Its `[sandbox]` table holds for every fam that does not say otherwise."""
    return Path(os.path.expanduser("~/.config/famtui/settings.toml"))


def load(fam: Fam) -> Settings:
    try:
        machines = files.read(machines_path()) if files.exists(machines_path()) else None
        return _parsed(files.read(path(fam)) or b"", machines or b"", fam.roster)
    except Damaged as damage:
        return Settings(problems_in={"": [damage.cause]})


def _with_sound_workers(chosen: Settings, problems: dict[str, list[str]]) -> Settings:
    cluster, workers = chosen.cluster, {name: each for name, each in chosen.workers.items() if each.ssh}
    if cluster.scheduler and not (cluster.tls.ca and cluster.tls.cert):
        problems["cluster"].append('cluster needs tls = { ca = "ca.pem", cert = "me.pem", key = "me.key" }.')
        cluster = ClusterSettings()
    for name in (name for name in chosen.workers if name not in workers):
        if not any(each.startswith(f"workers.{name}.ssh") for each in problems["workers"]):
            problems["workers"].append(f'workers.{one_line(name, 70)} needs ssh = "me@host".')
    for name in (
        name for name in chosen.worktrees.include_on if name not in chosen.workers and not cluster.scheduler
    ):
        problems["workers"].append(f"worktrees.include_on has {one_line(name, 70)}, which is no worker.")
    if cluster.scheduler and workers:
        problems["workers"].append("workers and cluster are both set, and only the cluster is used.")
    return replace(chosen, cluster=cluster, workers={} if cluster.scheduler else workers)


@lru_cache(maxsize=1)
def _parsed(data: bytes, machines: bytes, roster: tuple[str, ...]) -> Settings:
    tables, problems, settings = toml_tables(data), defaultdict[str, list[str]](list), Settings()
    try:
        if isinstance(own := tables.get("sandbox", {}), dict):
            tables["sandbox"] = (
                msgspec.convert(toml_tables(machines).get("sandbox", {}), dict[str, Any]) | own
            )
    except (Damaged, msgspec.ValidationError) as error:
        problems["sandbox"].append(f"{machines_path()} can't be read: {error}")
    for name, table in tables.items():
        is_known = name in _types(Settings)
        read = _section(Settings, {name: table}, "", problems[name if is_known else ""])
        settings = replace(settings, **{name: getattr(read, name)}) if is_known else settings
    settings = _with_sound_workers(settings, problems)
    keys = console_names.sound_keys(settings.keys, problems["keys"])
    agents = dict(settings.agents)
    for name in settings.agents:
        if roster and name not in roster:
            hint = names.suggestion(name, roster, f"The fam has {listed(roster, 12)}.")
            problems["agents"].append(f"agents.{one_line(name, 70)} is not on the roster. {hint}")
        elif agents[name].command and agents[name].program != programs.ACP:
            problems["agents"].append(f'agents.{name}.command goes with program = "{programs.ACP}".')
            agents[name] = replace(agents[name], command=())
        if not agents[name].autonomy and tables["agents"][name].get("autonomy", "") != "":
            agents[name] = replace(agents[name], autonomy="mail")  # a slip must not grant more than was meant
    return replace(
        settings,
        agents=agents,
        keys=keys,
        roster=roster,
        problems_in={k: v for k, v in problems.items() if v},
    )


@cache
def _types(kind: type[Struct]) -> dict[str, Any]:
    return {
        field.name: field.type
        for field in msgspec.structs.fields(kind)
        if field.name not in ("problems_in", "roster")
    }


def _section(kind: type[S], table: dict[str, Any], prefix: str, problems: list[str]) -> S:
    types, values = _types(kind), {}
    for key, value in table.items():
        if key not in types:
            hint = names.suggestion(key, types, f"The choices are {', '.join(types)}.")
            problems.append(f"{prefix}{key} is not a setting. {hint}")
            continue
        try:
            values[key] = _value(types[key], value, prefix + key, problems)
        except (Refused, msgspec.ValidationError) as error:
            cause = str(error).rstrip(".")
            if cause == "Expected `array`, got `str`":
                items = one_line(value, 70).split() if key in ("command", "args") else [one_line(value, 70)]
                cause = (
                    f"It must be a list: {key} = [{', '.join(codec.encode(each).decode() for each in items)}]"
                )
            elif cause.startswith("Expected `str`") and isinstance(value, list):
                cause = "Each of its items must be in quotes"
            elif cause.startswith("Invalid enum value") and get_origin(types[key]) is Literal:
                cause = f"The choices are {', '.join(filter(None, get_args(types[key])))}"
            problems.append(f"{prefix}{key} is wrong. {cause}{'' if cause.endswith('?') else '.'}")
    return kind(**values)


def _value(kind: Any, value: object, where: str, problems: list[str]) -> object:
    """Every float setting is a duration. A setting that is annotated with a function goes through it."""
    if callable(check := getattr(kind, "__metadata__", [None])[0]):
        return check(msgspec.convert(value, kind.__origin__))
    if kind is float:
        if (seconds := parse_duration(str(value))) <= 0 and where != "loop.ask_wait":
            raise Refused("It must be longer than zero.")
        return seconds
    if isinstance(kind, type) and issubclass(kind, Struct):
        return _section(kind, msgspec.convert(value, dict[str, Any]), f"{where}.", problems)
    if getattr(kind, "__origin__", None) is dict:
        table = msgspec.convert(value, dict[str, Any])
        return {k: _value(kind.__args__[1], v, f"{where}.{k}", problems) for k, v in table.items()}
    return msgspec.convert(value, kind)
