"""Makes a command find its own checkout's `.venv` and `node_modules`.

These are words for the command's own shell. In a job's environment they would also steer what starts the sandbox,
and agents can write those folders.
"""

import os
import shlex
from pathlib import Path

from famstore.fam import registry, repo
from famstore.fam.handles import Fam

FOLDERS = (".venv/bin", "node_modules/.bin")
_SEARCHED = ("PATH", "PYTHONPATH", "NODE_PATH")
_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")


def first(top: Path) -> str:
    return f'export PATH={shlex.quote(os.pathsep.join(str(top / each) for each in FOLDERS))}:"$PATH"; '


def only(fam: Fam, top: Path) -> str:
    """What the operator's variables name in any of the fam's checkouts, the command looks for in its own."""
    others = [each.top for each in registry.checkouts(fam) if not Path.home().is_relative_to(each.top)]
    others.sort(key=lambda each: -len(each.parts))

    def own(entry: str) -> str:
        forms = (Path(entry), repo.real(entry)) if os.path.isabs(entry) else ()
        within = (form.relative_to(other) for form in forms for other in others if form.is_relative_to(other))
        return next((str(top / path) for path in within), entry)

    words = ""
    for name in (name for name in (*_SEARCHED, *_ENVIRONMENTS) if name in os.environ):
        value = os.pathsep.join(map(own, os.environ[name].split(os.pathsep)))
        if value != os.environ[name]:
            words += f"export {name}={shlex.quote(value)}; " if name in _SEARCHED else f"unset {name}; "
    return words + first(top)
