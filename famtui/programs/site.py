"""Where an agent works, and the entries by which its program reaches famtui from there.

No entry holds an identity. The worktree that a server starts in says whose it is.
"""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from famstore.disk.codec import Json
from famstore.fam.handles import Fam
from famstore.team.worktrees import Workplace
from famtui.programs.config_edit import Exactly, Ours, merge_json, merge_toml, unmerge_json, unmerge_toml

SERVER = "famtui"
CALL_SECONDS = 600
ASK_SECONDS = 3700
"""For the hook that holds a call, which gives up before this."""
CODEX_RULES = ".codex/rules/famtui.rules"
_OUR_PATH = re.compile(r""""'?/[^"\n]*famtui'?(?: hook)?"|"-m",\s*"famtui\"""")
# An entry that runs ours, and nothing else.
_OUR_HOOK = r"""^(?!.*"command": .*"command": ).*["/ ]famtui'? hook\""""


def own_command() -> list[str]:
    """This famtui by absolute path, since an agent program may start it with another PATH."""
    for script in (os.path.abspath(sys.argv[0]), os.path.join(os.path.dirname(sys.executable), "famtui")):
        if os.path.basename(script) == "famtui" and os.path.isfile(script):
            return [script]
    return [sys.executable, "-P", "-m", "famtui"]  # -P keeps the project's own modules off the path


def server(portable: bool = False, **more: object) -> Json:
    command, *args = [SERVER] if portable else own_command()
    return {"command": command, "args": Exactly([*args, "serve"]), **more}


def hooks(portable: bool, timeout: int, *events: str, matcher: str = "") -> Json:
    """The entries for a program's `hooks` table."""
    command = shlex.join([*([SERVER] if portable else own_command()), "hook"])
    entry: Json = {"matcher": matcher} if matcher else {}
    entry["hooks"] = [{"type": "command", "command": command, "timeout": timeout}]
    return {event: [Ours(entry, _OUR_HOOK)] for event in events}


class Site(NamedTuple):
    fam: Fam
    work: Workplace
    main: Workplace
    portable: bool = False
    """Its entries hold no path of this machine, and need `famtui` on PATH."""


class Config(NamedTuple):
    place: Workplace
    path: str
    wanted: Json
    comments: bool = False
    instead: "Config | None" = None
    """Where the entries go if this file is the user's."""

    def merged(self, text: str) -> str:
        if self.path.endswith(".toml"):
            return merge_toml(text, self.wanted)
        return merge_json(text, self.wanted, comments=self.comments)

    def unmerged(self, text: str) -> str:
        return (unmerge_toml if self.path.endswith(".toml") else unmerge_json)(text, self.wanted)

    def is_all_ours(self, text: str) -> bool:
        return "".join(self.unmerged(text).split()) in ("", "{}")


def holds_a_path(text: str) -> bool:
    """Whether a config has an entry that runs famtui from a place on some machine."""
    return bool(_OUR_PATH.search(text))


def quoted(path: Path) -> str:
    return shlex.quote(str(path))
