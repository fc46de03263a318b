"""The demo's git repo and its empty fam."""

import json
from collections.abc import Sequence
from pathlib import Path

from famstore import git
from famstore.fam import repo
from famstore.fam.handles import Clock, Fam
from famstore.fam.roots import BY_THE_DEMO
from famstore.text import utc
from famtui.demo.program import MODELS

NAME = "acme-api"
AGENTS = ("ada", "bo", "cy", "dee", "eli", "fay")
_PROGRAMS = ("claude", "codex", "claude", "gemini", "codex", "claude")
_PLAN = """\
# Release 2.4

1. Add refresh tokens @ada
2. Refresh a token at login (after 1)
3. Document how tokens rotate (after 1)
4. Reject empty CSV rows in the importer @bo
5. Split CSV rows at semicolons
6. Write the release notes (after 2, 3)
7. Put a token bucket in front of /orders @fay
8. Document the rate limit (after 7)
"""
_FILES = {
    "PLAN.md": _PLAN,
    "README.md": "# acme-api\n\nOrders and accounts, over HTTP.\n",
    "src/auth.py": "def issue_token(user):\n    return sign(user.id, ttl=3600)\n",
    "src/parser.py": "def parse(line):\n    return line.split(',')\n",
    "tests/run.sh": "grep -q 'ttl=[0-9]' src/auth.py || { echo 'FAILED tokens expire'; exit 1; }\n"
    "echo '12 passed'\n",
    "src/limits.py": "REQUESTS_PER_MINUTE = 600\n",
}
_REVIEW = '[profiles.default]\ncommands = ["sh tests/run.sh"]\n\n[review]\nsensitive = ["src/auth.py"]\n'
_REVIEW += "hasty_within = 1\n"
# Whatever the user's own git settings are, commits here need no key, hook or name of theirs.
_CONFIG = {
    "user.name": "Demo operator",
    "user.email": "operator@example.invalid",
    "commit.gpgsign": "false",
    "core.hooksPath": ".git/hooks",
}


def commit(top: Path, files: dict[str, str], message: str, when: float) -> None:
    for path, text in files.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text(text)
    git.run(top, "add", "--force", *files)
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), utc(when))
    git.run(top, "commit", "-qm", message, env=dates)


def create(
    folder: Path,
    clock: Clock,
    title: str = NAME,
    start: dict[str, str] = _FILES,
    agents: Sequence[str] = AGENTS,
) -> Fam:
    top, root = repo.real(folder) / title, repo.real(folder) / "fam-acme"
    top.mkdir()
    root.mkdir()
    git.run(top, "init", "-q", "--initial-branch=main", "--template=")
    for key, value in _CONFIG.items():
        git.run(top, "config", key, value)
    commit(top, start, "Start the API", clock() - 3 * 86400)
    fields = {
        "name": title,
        "roster": agents,
        "repo_paths": [str(top)],
        "object_stores": [f"{top}/.git/objects"],
    }
    (root / "fam.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items()))
    for name in agents:
        git.run(top, "worktree", "add", "-q", "-b", f"agent/{name}", f"../wt-{name}")
    (root / ".famtui").mkdir()
    tables = (
        f'[agents.{name}]\nprogram = "{program}"\nautonomy = "work"\nargs = ["--model", "{MODELS[program]}"]\n'
        for name, program in zip(agents, _PROGRAMS, strict=False)
    )
    (root / ".famtui" / "settings.toml").write_text(
        "\n".join([_REVIEW, "[sandbox]\nenabled = false  # its agents are scripts of ours\n", *tables])
    )
    return Fam(root, clock=clock, found_by=BY_THE_DEMO, checkout=repo.checkout_at(top))
