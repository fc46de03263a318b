"""Whether each agent's set-up works. Short of a trial wake, it starts no server and takes no lock."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from famstore.disk import codec, process
from famstore.errors import Refused
from famstore.fam import identity, registry, settings
from famstore.fam.handles import Fam, Operator
from famstore.team.worktrees import Workplace
from famstore.text import one_line
from famstore.waking.loop import Loop, Shift
from famstore.waking.shift import try_round_trip
from famtui.harness.programs import PROGRAMS, Program, Site, own_command
from famtui.harness.resuming import runner_for

_WAKE_TIMEOUT = 180.0


class Checkup(Struct, frozen=True):
    actor: str
    program: str | None
    worktree: str | None
    problems: list[str]
    notes: list[str]
    woke: bool | None


def _identity_problems(fam: Fam, actor: str, top: Path) -> Iterator[str]:
    """Ask as the agent's server would: from its worktree, with nothing in the environment to help."""
    finished = process.run([*own_command(), "whoami", "--json"], top, timeout=30, env={"XDG_DATA_HOME": ""})
    answer = (
        codec.decode_object(finished.out.encode()) if finished.out.strip() else {"error": finished.reason}
    )
    if "error" in answer:
        yield f"In its worktree famtui says: {one_line(answer['error'], 400)}"
    elif (answer["actor"], answer["root"]) != (actor, str(fam.root)):
        yield f"Its worktree leads to {answer['actor']} in the fam at {answer['root']}."


def _config_problems(program: Program, site: Site) -> Iterator[str]:
    for config in program.configs(site):
        path = config.place.top / config.path
        try:
            text = codec.decode_text(config.place.read(config.path) or b"")
            if config.merged(text) != text:
                lacks = "lacks famtui's entries, or has another famtui's path" if text else "is missing"
                yield f"{path} {lacks}. Run `famtui init`."
        except Refused as refusal:
            yield f"{path} can't be read: {refusal.cause.rstrip('.')}."


def wake_agents(operator: Operator) -> dict[str, str | None]:
    """One round trip for each agent, all at once. Gives what went wrong with each, if anything."""
    usual = settings.load(operator.fam).loop
    limits = replace(usual, timeout=min(usual.timeout, _WAKE_TIMEOUT))
    shift = Shift()

    def wake(actor: str) -> str | None:
        try:
            agent = identity.on_behalf_of(operator, actor)
            loop = Loop(agent, runner_for(agent, None), limits, shift, lambda line: None)
            return try_round_trip(operator, loop, limits.timeout)
        except Refused as refusal:
            return str(refusal)

    actors = operator.fam.agents()
    with ThreadPoolExecutor(8) as pool:
        try:
            return dict(zip(actors, pool.map(wake, actors), strict=True))
        finally:
            shift.interrupted = True  # on Ctrl+C, the runs end and their messages are withdrawn


def check_agents(fam: Fam, woken: dict[str, str | None]) -> list[Checkup]:
    worktrees, chosen = registry.agent_worktrees(fam), settings.load(fam)
    main = next((c for c in registry.checkouts(fam) if c not in worktrees.values()), None)
    checkups = []
    for actor in fam.agents():
        name, own = chosen.agent(actor).program, worktrees.get(actor)
        problems = list(_identity_problems(fam, actor, own.top)) if own else []
        notes = [] if own else ["It has no worktree here, so it must name itself."]
        if name and main:
            places = (Workplace(c.top, c.common_dir) for c in (own or main, main))
            problems += _config_problems(
                PROGRAMS[name], Site(next(places), next(places), fam.root, own_command())
            )
        else:
            notes.append("No program is known, so no program's config was checked.")
        if not os.access(fam.root, os.W_OK):
            problems.append("The fam's folder is not writable.")
        if failure := woken.get(actor):
            problems.append(f"It could not be woken: {failure}")
        woke = not failure if actor in woken else None
        checkups.append(Checkup(actor, name or None, str(own.top) if own else None, problems, notes, woke))
    return checkups
