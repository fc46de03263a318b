"""Where an agent works, and the entries by which its program reaches famtui from there.

No entry holds an identity. The worktree that a server starts in says whose it is.
"""

import os
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from famstore.disk.codec import Json
from famstore.fam.handles import Fam
from famstore.team.worktrees import Workplace
from famtui.harness.merging import Exactly, Ours, merge_json, merge_toml

SERVER = "famtui"
CALL_SECONDS = 600
# An entry that runs ours, and nothing else.
_OUR_HOOK = r"""^(?!.*"command": .*"command": ).*["/ ]famtui'? hook\""""


def own_command() -> list[str]:
    """This famtui by absolute path, since an agent program may start it with another PATH."""
    for script in (os.path.abspath(sys.argv[0]), os.path.join(os.path.dirname(sys.executable), "famtui")):
        if os.path.basename(script) == "famtui" and os.path.isfile(script):
            return [script]
    return [sys.executable, "-P", "-m", "famtui"]  # -P keeps the project's own modules off the path


def server(**more: object) -> Json:
    command, *args = own_command()
    return {"command": command, "args": Exactly([*args, "serve"]), **more}


def hooks(timeout: int, *events: str) -> Json:
    entry = {
        "hooks": [{"type": "command", "command": shlex.join([*own_command(), "hook"]), "timeout": timeout}]
    }
    return {"hooks": {event: [Ours(entry, _OUR_HOOK)] for event in events}}


class Site(NamedTuple):
    fam: Fam
    work: Workplace
    main: Workplace


class Config(NamedTuple):
    place: Workplace
    path: str
    wanted: Json
    comments: bool = False

    def merged(self, text: str) -> str:
        if self.path.endswith(".toml"):
            return merge_toml(text, self.wanted)
        return merge_json(text, self.wanted, comments=self.comments)


def quoted(path: Path) -> str:
    return shlex.quote(str(path))
