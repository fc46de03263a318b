"""Registering famtui with each agent's program, as steps of `init`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from famstore.errors import Refused
from famstore.fam import repo
from famstore.fam.names import suggestion
from famstore.prompting import texts
from famstore.team.founding import Founding
from famstore.team.steps import Step, edit, read_existing
from famstore.team.worktrees import Workplace
from famstore.text import listed
from famtui.harness.programs import PROGRAMS, Program, Site, own_command


def sites(founding: Founding, places: dict[str, Workplace]) -> Iterator[tuple[Program, Site]]:
    """An agent with no worktree works in the main checkout."""
    main = Workplace(founding.main.top, founding.main.common_dir)
    for agent in founding.agents:
        if program := PROGRAMS.get(agent.program):
            work = places.get(agent.name, main)
            home = main if work.common_dir == main.common_dir else _main_of(work)
            yield program, Site(work, home, founding.fam.root, own_command())


def _main_of(work: Workplace) -> Workplace:
    """For an agent who works in another member copy of the repo."""
    first = next(iter(repo.worktrees(work.common_dir)), work)
    return Workplace(first.top, first.common_dir)


def _excluding(paths: list[str], text: str) -> str:
    missing = [f"/{path}" for path in dict.fromkeys(paths) if f"/{path}" not in text.splitlines()]
    return "\n".join([*text.splitlines(), "# famtui init", *missing, ""]) if missing else text


def plan(founding: Founding, places: dict[str, Workplace]) -> list[Step]:
    steps: dict[Path, list[Step]] = {}
    new_files: dict[Path, list[str]] = {}
    for program, site in sites(founding, places):
        for config in program.configs(site):
            place, path = config.place, config.path
            before, tracked = place.read(path), place.is_tracked(path)
            what = f"{program.title}'s settings"
            steps[place.top / path] = edit(what, place.top / path, before, config.merged, tracked=tracked)
            if before is None and not tracked:
                new_files.setdefault(place.common_dir / "info" / "exclude", []).append(path)
    excluding = [
        step
        for path, names in new_files.items()
        for step in edit(
            "keeps the new files out of git", path, read_existing(path), partial(_excluding, names)
        )
    ]
    return [*excluding, *(step for file_steps in steps.values() for step in file_steps)]


def role_steps(founding: Founding) -> list[Step]:
    """Copy each role in use into the fam, where the operator can edit it."""
    steps, shipped = [], texts.shipped_roles()
    for role in dict.fromkeys(agent.role for agent in founding.agents if agent.role):
        path = texts.role_path(founding.fam, role)
        if path.exists():
            continue
        if role not in shipped:
            others = f"Use {listed(shipped)}, or write {path} first."
            raise Refused(f"There is no role {role}.", remedy=suggestion(role, shipped, others))
        steps += edit(f"what a {role} can and cannot do", path, None, partial(_or, shipped[role]))
    return steps


def _or(default: str, text: str) -> str:
    return text or default
