"""Registering famtui with each agent's program, as steps of `init`.

A file that git tracks is never added to. One of the user's that git shows gets entries with no path of this machine
in them. Only a file that git ignores gets the full ones, and famtui has git ignore only the files that are its own.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from famstore.disk import codec, locks
from famstore.errors import Damaged, Refused
from famstore.fam import repo, roots
from famstore.fam.handles import Fam
from famstore.fam.names import suggestion
from famstore.programs import NATIVE
from famstore.prompting import texts
from famstore.team import ignoring, worktrees
from famstore.team.founding import Founding, Recruit, private_folder
from famstore.team.steps import Step, carry_out, edit, unparsable
from famstore.team.test_command import REPORT
from famstore.team.worktrees import Workplace
from famstore.text import listed
from famtui import programs
from famtui.programs.base import Program
from famtui.programs.site import CODEX_RULES, Config, Site, holds_a_path

_TRACKED, _OURS, _PRIVATE, _SHOWN = "tracked", "famtui's", "ignored by the user", "the user's"


class Plan(NamedTuple):
    steps: list[Step]
    left_alone: list[tuple[Program, Config]]
    """Tracked files that lack famtui's entries."""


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


def every_config(site: Site) -> list[Config]:
    """Those of every program, with the ones that may stand in for them."""
    configs = (config for name in NATIVE for config in programs.load(name).configs(site))
    return [each for config in configs for each in (config, config.instead) if each]


def known_paths(site: Site) -> set[str]:
    return {config.path for config in every_config(site)} | {CODEX_RULES, REPORT}


def _standing(config: Config, site: Site) -> str:
    place, path = config.place, config.path
    if place.is_tracked(path):
        return _TRACKED
    if (checkout := repo.checkout_at(place.top)) is None:
        return _OURS
    if (real := repo.real(place.top / path)) != place.top / path:
        holder = next(iter(repo.enclosing(real.parent)), None)
        is_tracked = holder and Workplace(holder.top, holder.common_dir).is_tracked(
            str(real.relative_to(holder.top))
        )
        return _TRACKED if is_tracked else _SHOWN
    if (ignorer := ignoring.who_ignores(checkout, path, known_paths(site))) == "user":
        return _PRIVATE
    if (data := place.read(path)) is None:
        return _OURS
    try:
        text = codec.decode_text(data)
        # A program adds to its local settings by itself, and they are never meant for a commit.
        may_hold_more = place != site.main or ".local." in path
        is_ours = holds_a_path(text) and (config.is_all_ours(text) or (may_hold_more and ignorer))
    except Damaged as damage:
        raise unparsable(place.top / path, damage) from damage
    return _OURS if is_ours else _SHOWN


def _without_paths(full: Config, portable: Config | None, text: str) -> str:
    """A file of famtui's becomes the user's once they add to it. Git then shows it, so this machine's paths go."""
    text = full.unmerged(text) if holds_a_path(text) else text
    return portable.merged(text) if portable else text


def _placed(program: Program, site: Site) -> Iterator[tuple[Config, Config | None, str]]:
    """Each file, its entries with no path in them, and its standing. They are None if another file stands in."""
    for full, portable in zip(
        program.configs(site), program.configs(site._replace(portable=True)), strict=True
    ):
        standing = _standing(full, site)
        if full.instead and standing in (_TRACKED, _SHOWN):
            yield full, None, standing
            yield full.instead, portable.instead, _standing(full.instead, site)
        else:
            yield full, portable, standing


def for_agents(agents: Iterable[tuple[Program, Site]]) -> tuple[Plan, list[Config]]:
    """The steps for their files; and which of those are famtui's own."""
    steps: dict[Path, list[Step]] = {}
    left_alone, ours = [], []
    for program, site in agents:
        for config, portable, standing in _placed(program, site):
            path, what = config.place.top / config.path, f"{program.title}'s settings"
            if standing == _TRACKED:
                left_alone += [(program, config)] if portable else []
            else:
                change = partial(_without_paths, config, portable) if standing == _SHOWN else config.merged
                steps[path] = edit(what, path, config.place.read(config.path), change)
            ours += [config] if standing == _OURS else []
    return Plan([step for each in steps.values() for step in each], left_alone), ours


def _ignoring(all_sites: list[Site], ours: list[Config], reports: list[str]) -> Iterator[Step]:
    def names(place: Workplace, site: Site) -> list[str]:
        """What famtui wrote there for an agent that has since got a worktree, or another program, stays ignored."""
        present = [
            c
            for c in every_config(site._replace(work=place))
            if c.place == place and _is_there_and_ours(c, site)
        ]
        return sorted({config.path for config in (*present, *(c for c in ours if c.place == place))})

    for site in {site.work: site for site in all_sites if site.work.top != site.main.top}.values():
        yield from ignoring.in_one_worktree(
            site.work.top, site.main.top, site.work.common_dir, names(site.work, site)
        )
    for main, site in {site.main: site for site in all_sites}.items():
        yield from ignoring.in_every_checkout(
            main.common_dir, [*names(main, site), *reports], known_paths(site) - {CODEX_RULES, REPORT}
        )


def _is_there_and_ours(config: Config, site: Site) -> bool:
    try:
        return config.place.read(config.path) is not None and _standing(config, site) == _OURS
    except Refused:
        return False


def plan(founding: Founding, places: dict[str, Workplace]) -> Plan:
    agents = [
        (programs.load(agent.program), site) for agent, site in sites(founding, places) if agent.program
    ]
    planned, ours = for_agents(agents)
    reports = [REPORT] * bool(founding.checks.junit)
    ignored = (
        _ignoring([site for _, site in agents], ours, reports)
        if agents
        else ignoring.in_every_checkout(founding.main.common_dir, reports)
    )
    return planned._replace(steps=[*ignored, *planned.steps])


class Initialised(NamedTuple):
    founding: Founding
    places: dict[str, Workplace]
    steps: list[Step]
    left_alone: list[tuple[Program, Config]]


def initialise(found: Callable[[], Founding], *, with_worktrees: bool, dry_run: bool = False) -> Initialised:
    """Plan all of `init` and carry it out, while no other does in this repo."""
    around = repo.enclosing(roots.current_folder())
    with locks.locked(around[0].common_dir) if around and not dry_run else nullcontext():
        founding = found()
        places, making = worktrees.plan(founding, create=with_worktrees)
        configs = plan(founding, places)
        steps = [*making, *configs.steps, *private_folder(founding), *role_steps(founding), *founding.steps]
        carry_out([] if dry_run else steps)
    return Initialised(founding, places, steps, configs.left_alone)


def role_steps(founding: Founding) -> list[Step]:
    """Copy each role in use into the fam, where the operator can edit it."""
    steps, shipped = [], texts.shipped_roles()
    for role in dict.fromkeys(agent.role for agent in founding.agents if agent.role):
        path = texts.role_path(founding.fam, role)
        if path.exists() or (role not in shipped and role.strip().lower() in shipped):
            continue
        if role not in shipped:
            others = f"Use {listed(shipped)}, or write {path} first."
            raise Refused(f"There is no role {role}.", remedy=suggestion(role, shipped, others))
        steps += edit(f"what a {role} can and cannot do", path, None, partial(_or, shipped[role]))
    return steps


def _or(default: str, text: str) -> str:
    return text or default
