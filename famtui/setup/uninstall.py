"""Taking famtui out of the agent programs' settings and out of git's. The fam and the worktrees stay."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from famstore.disk import codec, files, locks
from famstore.errors import Damaged
from famstore.fam import journal, registry, repo
from famstore.fam.handles import Fam, Operator
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.oversight.lifecycle.use import check_unused
from famstore.team import ignoring
from famstore.team.steps import Step, Undo, carry_out, edit, unparsable
from famstore.team.worktrees import Workplace
from famstore.text import from_home
from famtui.programs.site import CODEX_RULES, SERVER, Config, Site
from famtui.setup import registration


def _sites(fam: Fam) -> list[Site]:
    """Every checkout, with every program: an agent may have changed its program, or have been removed."""
    own = registry.operator_checkout(fam)
    main = Workplace(own.top, own.common_dir)
    places = dict.fromkeys(
        [main, *(Workplace(each.top, each.common_dir) for each in registry.checkouts(fam))]
    )
    return [registration.site_of(fam, place, main) for place in places]


def _configs(sites: list[Site]) -> Iterator[Config]:
    found = {each.place.top / each.path: each for site in sites for each in registration.every_config(site)}
    yield from (
        config
        for config in found.values()
        if SERVER in codec.decode_text(config.place.read(config.path) or b"", "replace")
    )


def _delete(path: Path, top: Path, undo: Undo) -> None:
    undo.keep(path)
    files.remove(path)
    for folder in (folder for folder in path.parents if folder.is_relative_to(top) and folder != top):
        with suppress(OSError):
            folder.rmdir()


def _steps_for(config: Config) -> list[Step]:
    top, data = config.place.top, config.place.read(config.path) or b""
    try:
        text = codec.decode_text(data)
        # A worktree's own file may hold copies of the operator's rules, and nothing else.
        is_ours = (
            config.is_all_ours(text)
            or config.unmerged(text).split() == config.unmerged(config.merged("")).split()
        )
    except Damaged as damage:
        raise unparsable(top / config.path, damage) from damage
    if is_ours and repo.real(top / config.path) == top / config.path:
        return [
            Step(
                "remove",
                "it holds only famtui's entries",
                top / config.path,
                partial(_delete, top / config.path, top),
            )
        ]
    return edit("famtui's server and hooks", top / config.path, data, config.unmerged)


def uninstall(operator: Operator) -> Outcome:
    fam = operator.writable()
    check_unused(fam)
    sites, steps, tracked = _sites(fam), list[Step](), list[Path]()
    for config in _configs(sites):
        if not config.place.is_tracked(config.path):
            steps += _steps_for(config)
        elif _steps_for(config):
            tracked.append(config.place.top / config.path)
    for top in (site.work.top for site in sites if not site.work.is_tracked(CODEX_RULES)):
        if files.exists(path := top / CODEX_RULES):
            steps.append(Step("remove", "famtui's rules for Codex", path, partial(_delete, path, top)))
    for main, site in {site.main: site for site in sites}.items():
        steps += ignoring.everywhere_undone(main.top, main.common_dir, registration.known_paths(site))
    worktrees = {
        each.owner(fam.roster): each.top for each in registry.checkouts(fam) if each.owner(fam.roster)
    }
    staying = [f"The fam is still in {from_home(fam.root)}."]
    staying += (f"{actor}'s worktree is still in {from_home(top)}." for actor, top in worktrees.items())
    staying += (
        f"{from_home(path)} names famtui, and git tracks it, so that is yours to take out."
        for path in tracked
    )
    data = {"root": str(fam.root), "worktrees": {actor: str(top) for actor, top in worktrees.items()}}
    if not steps:
        return Report(
            "\n".join(["No hook, server entry or exclude line of famtui's is left.", *staying]), data=data
        )

    def proceed() -> Report:
        with locks.locked(sites[0].main.common_dir):
            check_unused(fam)
            carry_out(steps)
        journal.record(operator, "uninstall", "fam", summary=fam.name)
        return Report("\n".join(["Took famtui out. `famtui init` would put it back.", *staying]), data=data)

    verbs = {"remove": "Deletes", "update": "Takes famtui's lines out of"}
    lines = (
        *(f"{verbs[step.action]} {from_home(step.path)}" for step in steps),
        "The fam and the worktrees stay.",
    )
    return Preview("Uninstall famtui from this repo?", "Uninstall", lines, proceed)
