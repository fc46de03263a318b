"""Registering famtui with each agent's program, as steps of `init`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from famstore.errors import Refused
from famstore.fam import repo
from famstore.fam.handles import Fam
from famstore.fam.names import suggestion
from famstore.prompting import texts
from famstore.team import excluding
from famstore.team.founding import Founding, Recruit
from famstore.team.steps import Step, edit
from famstore.team.worktrees import Workplace
from famstore.text import listed
from famtui.harness import programs
from famtui.harness.site import Site


def site_of(fam: Fam, work: Workplace, main: Workplace) -> Site:
    """An agent may work in another member copy of the repo, which has a main checkout of its own."""
    if work.common_dir != main.common_dir:
        first = next(iter(repo.worktrees(work.common_dir)), work)
        main = Workplace(first.top, first.common_dir)
    return Site(fam, work, main)


def sites(founding: Founding, places: dict[str, Workplace]) -> Iterator[tuple[Recruit, Site]]:
    """An agent with no worktree works in the main checkout."""
    main = Workplace(founding.main.top, founding.main.common_dir)
    return ((agent, site_of(founding.fam, places.get(agent.name, main), main)) for agent in founding.agents)


def plan(founding: Founding, places: dict[str, Workplace]) -> list[Step]:
    steps: dict[Path, list[Step]] = {}
    new_files: dict[Path, list[str]] = {}
    for program, site in (
        (programs.load(a.program), site) for a, site in sites(founding, places) if a.program
    ):
        for config in program.configs(site):
            place, path = config.place, config.path
            before, tracked = place.read(path), place.is_tracked(path)
            what = f"{program.title}'s settings"
            steps[place.top / path] = edit(what, place.top / path, before, config.merged, tracked=tracked)
            if before is None and not tracked:
                new_files.setdefault(place.common_dir, []).append(path)
    excluded = (step for common_dir, names in new_files.items() for step in excluding.plan(common_dir, names))
    return [*excluded, *(step for file_steps in steps.values() for step in file_steps)]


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
