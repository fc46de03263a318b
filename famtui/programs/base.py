"""What famtui needs to know of an agent program."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from famstore.disk import codec, files, jsonl
from famstore.errors import Damaged, Refused
from famstore.execution import Job, executor
from famstore.fam import repo
from famstore.fam.handles import Agent
from famstore.fam.manifest import read_toml
from famstore.loops.launch import Needs, Parser, Talker
from famstore.permissions.autonomy import Grants
from famstore.permissions.requests import Request
from famstore.runs.events import Called
from famstore.runs.payers import Payer
from famstore.sandbox import private
from famstore.team.workplace import Workplace
from famtui.programs.config_edit import read_json
from famtui.programs.site import Config, Site

AT_SIGN = "\\u0040"
NO_COMMAND = 'An `acp` agent needs its `command`, such as ["goose", "acp"]. `famtui config` sets it.'


class Wake(NamedTuple):
    agent: Agent
    place: Workplace
    grants: Grants
    resume: str
    """The conversation to resume. Empty for a new one."""
    new_id: str
    args: tuple[str, ...]
    """The operator's own."""
    main: Path | None = None
    """The operator's checkout, whose deny rules hold for the agent. None if the agent works in it."""
    once: tuple[Request, ...] = ()
    """What the operator has allowed since it was refused."""
    only_reads: bool = False

    @property
    def home(self) -> Path | None:
        """Its private one, as seen from outside, if it is confined."""
        return (
            private.of_agent(self.agent.fam, self.agent.name) / private.HOME
            if self.grants.is_confined
            else None
        )


class Trust(NamedTuple):
    """A step that only the operator may take."""

    step: str
    is_needed: bool
    """False if a loop works without it."""


class Program(ABC):
    name: str
    title: str
    package: str
    """On npm."""
    oldest: tuple[int, ...]
    """The oldest version that famtui has been run with."""
    caveat = ""
    """What the operator should know of a call that it refused without asking."""
    by_hand: str
    """The program's own command that registers famtui's server outside the repo."""
    parser: Callable[[Wake], Parser]
    gives_prices = False
    counts_tokens = True
    opens = True
    """Whether it has an `interactive` command."""
    expands_hook_text = False
    """Whether `literal` is needed for what a starting hook prints, too."""

    @property
    def executable(self) -> str:
        return self.name

    @abstractmethod
    def configs(self, site: Site) -> list[Config]:
        """What `init` writes, for when a person starts the program. The first registers the server."""

    @abstractmethod
    def command(self, wake: Wake) -> list[str]:
        """It reads the prompt from stdin. Whatever files it names are written here."""

    def interactive(self, wake: Wake) -> list[str]:
        """The command that opens its conversation for a person."""
        return [self.name, *option("--resume", wake.resume), *option("--model", self.model(wake.args))]

    @abstractmethod
    def call_in(self, tool: str, arguments: codec.Json, cwd: str) -> Called:
        """A call that its hook is told of, as its stream would give it."""

    def model(self, args: Iterable[str]) -> str:
        """The one that it is set to use, if that is known."""
        return last_option(args, "--model", "-m")

    @abstractmethod
    def trust(self, site: Site, grants: Grants) -> Trust | None:
        """None if its trust records, which are only ever read, already cover the agent's folder."""

    @abstractmethod
    def needs(self, wake: Wake) -> Needs:
        """What it must have in the sandbox: its settings, its login, its hosts, and the conversation to resume."""

    @abstractmethod
    def payer(self, top: Path | None, args: Sequence[str]) -> Payer:
        """Whom the user's own session in that folder would bill."""

    def talker(self, wake: Wake, prompt: str) -> Talker | None:
        """For a program that takes its prompt in a conversation."""
        return None

    def environment(self, wake: Wake) -> dict[str, str]:
        return {}

    def version(self, top: Path) -> str:
        asked = executor.run(Job([self.executable, "--version"], top, 60))
        if asked.code:
            raise Refused(asked.reason)
        return asked.out

    def why_not(self, top: Path, is_confined: bool, args: Sequence[str]) -> Refused | None:
        """Why no run should be started, though the program itself would not refuse."""
        return None

    def literal(self, text: str) -> str:
        """The text, in a form from which the program pulls in no file."""
        return text

    def last_compaction(self, conversation: str, home: Path | None) -> str:
        """Something that changes each time the conversation is compacted, where no hook can be relied on to say.

        `home` is the agent's private one, if it is confined.
        """
        return ""


def home(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def setting(path: Path, *keys: str) -> Any:
    """A value in one of the program's own JSON or TOML files. None if it is not there, or can't be read."""
    with suppress(Damaged, KeyError, TypeError):
        value = (
            read_toml(path)
            if path.suffix == ".toml"
            else read_json(codec.decode_text(files.read(path) or b""))
        )
        for key in keys:
            value = value[key]
        return value
    return None


def main_of(top: Path | None) -> Path | None:
    """The operator's checkout. An agent's worktree may hold another agent's change, so its files choose no key."""
    own = repo.checkout_at(top) if top else None
    return own.common_dir.parent if own and own.git_dir != own.common_dir else top


def stamp() -> str:
    """Now, as the programs' own records have it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def recorded_since(began: str, paths: Iterable[Path], containing: str) -> Iterator[codec.Json]:
    """The lines of a program's own logs that are no older than a `stamp`. In each log, the newest is first."""
    for path in paths:
        if (found := files.status(path)) and found.st_mtime > datetime.fromisoformat(began).timestamp() - 2:
            lines = jsonl.newest_first(path, containing.encode())
            yield from takewhile(lambda line: str(line.get("timestamp", began)) >= began, lines)


def dotenv(text: str) -> dict[str, str]:
    return dict(re.findall(r"""(?m)^(?:export )?(\w+)=["']?([^"'\r\n]*)""", text))


def rules_in(wake: Wake, name: str, *keys: str) -> list[str]:
    """A list in a JSON file of the operator's checkout. If that can't be read, the agent doesn't run."""
    if wake.main is None:
        return []
    try:
        value = read_json(codec.decode_text(files.read(wake.main / name) or b"").strip() or "{}")
        for key in keys:
            value = value.get(key) or {}
    except (Damaged, AttributeError) as error:
        cause = error.cause if isinstance(error, Damaged) else "it is not laid out as settings are"
        raise Refused(
            f"Your rules in {wake.main / name} can't be read: {cause}.", remedy="Correct it."
        ) from error
    return [rule for rule in value if isinstance(rule, str)] if isinstance(value, list) else []


def take_option(args: Iterable[str], *flags: str) -> tuple[list[str], list[str]]:
    """The values that the operator gave this option, and their other arguments."""
    values, others, words = [], [], iter(args)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in flags:
            values.append(value if equals else next(words, ""))
        else:
            others.append(word)
    return values, others


def last_option(args: Iterable[str], *flags: str) -> str:
    """The value that counts, if the operator gave this option."""
    return "".join(take_option(args, *flags)[0][-1:])


def table(value: Any, *keys: str) -> codec.Json:
    """The table under these keys. Empty if there is none."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def option(flag: str, value: str) -> tuple[str, ...]:
    """The words that give an option its value. There are none for an empty value."""
    return (flag, value) if value else ()


def change_in(arguments: codec.Json) -> str:
    """An edit's lines, marked as in a diff."""
    edits = arguments.get("edits")
    signs = {"old_string": "-", "new_string": "+", "content": "+", "new_source": "+"}
    signs |= {"oldString": "-", "newString": "+"}
    return "\n".join(
        sign + line
        for each in (edits if isinstance(edits, list) else [arguments])
        for key, sign in (signs.items() if isinstance(each, dict) else ())
        for line in as_text(each.get(key)).splitlines()
    )


def as_text(value: object) -> str:
    """A tool's arguments or result, which may be text, a list of text blocks, or anything else."""
    if isinstance(value, list):
        return "\n".join(
            as_text(block.get("text", "") if isinstance(block, dict) else block) for block in value
        )
    return value if isinstance(value, str) else codec.encode(value).decode() if value else ""
