"""Proposes a real project's commits one by one, each on its own parent, and counts what famtui says of them.

    python scripts/replay.py REPO 60 --command 'pytest --junitxml=r.xml' --junit r.xml

The project's code runs with no sandbox, in a clone and with a temporary HOME.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import tomlkit

from famstore.evidence import paths
from famstore.fam import registry, roots, settings
from famstore.fam.handles import stand_in_agent, stand_in_operator
from famstore.proposals import logs, reviewing
from famstore.train import comparing


def _git(top: Path, *words: str) -> str:
    named = ("git", "-c", "user.name=replay", "-c", "user.email=replay@invalid", *words)
    return subprocess.run(named, cwd=top, check=True, capture_output=True, text=True).stdout.strip()


def _chosen(top: Path, number: int) -> list[str]:
    """The latest on the first-parent line that touch code or tests, oldest first."""
    found: list[str] = []
    for commit in _git(top, "rev-list", "--first-parent", "--min-parents=1", "HEAD").split():
        roles = paths.roles(
            _git(top, "diff", "--name-only", f"{commit}^", commit).splitlines(), settings.Settings()
        )
        if len(found) < number and {paths.Role.CODE, paths.Role.TEST}.intersection(roles.values()):
            found.append(commit)
        if len(found) == number:
            break
    return found[::-1]


def _replay(top: Path, given: argparse.Namespace) -> Counter[str]:
    commits, counts = _chosen(top, given.number), Counter[str]()
    subprocess.run(
        [given.famtui, "init", "--agents", "ada,bo", "--worktrees"], cwd=top, check=True, capture_output=True
    )
    fam = roots.open_fam(cwd=top)
    profile = {"commands": [given.command], "junit": given.junit}
    chosen = {
        "sandbox": {"enabled": False},
        "profiles": {"default": profile},
        "worktrees": {"setup": given.setup},
    }
    settings.path(fam).write_text(tomlkit.dumps(chosen))
    ada, tree = stand_in_agent(fam, "ada"), registry.agent_worktrees(fam)["ada"].top
    for commit in commits:
        title = _git(top, "log", "-1", "--format=%s", commit)
        _git(top, "reset", "--hard", f"{commit}^")
        _git(
            tree, "reset", "--hard", _git(top, "commit-tree", f"{commit}^{{tree}}", "-p", "HEAD", "-m", title)
        )
        made = reviewing.submit(ada, _git(tree, "rev-parse", "HEAD"), title)
        comparing.compare(stand_in_operator(fam), made.id)
        found = logs.find(fam, made.id).observed
        reviewing.withdraw(ada, made.id)
        counts.update({"commits", *(each.kind for each in found), *("held" for each in found if each.holds)})
        print(
            commit[:8],
            title[:70],
            *(f"\n    {'HELD ' * each.holds}{each.text}" for each in found),
            flush=True,
        )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo")
    parser.add_argument("number", type=int)
    parser.add_argument("--command", required=True)
    parser.add_argument("--junit", default="")
    parser.add_argument("--setup", default="")
    given = parser.parse_args()
    given.famtui = Path(sys.executable).with_name("famtui")
    with tempfile.TemporaryDirectory() as folder:
        _git(Path.cwd(), "clone", "--quiet", given.repo, f"{folder}/repo")
        os.environ["HOME"] = folder
        print(dict(_replay(Path(folder, "repo"), given).most_common()))


if __name__ == "__main__":
    main()
