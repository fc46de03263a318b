"""Whether each agent's set-up works. Short of a trial wake, it starts no server and takes no lock."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from famstore.disk import codec
from famstore.disk.locks import LockTable
from famstore.errors import Refused
from famstore.execution import Job, executor
from famstore.fam import identity, presence, registry, settings
from famstore.fam.handles import Fam, Operator
from famstore.loops import status
from famstore.loops.loop import Loop
from famstore.loops.shift import Shift
from famstore.loops.trial_wake import Trial, wake_once
from famstore.permissions import autonomy
from famstore.programs import ACP
from famstore.runs.payers import Payer
from famstore.sandbox import probe
from famstore.team import roles, workplace
from famstore.team.worktrees import Workplace
from famstore.text import one_line
from famtui import programs
from famtui.programs.base import Program, Trust
from famtui.programs.runner import ProgramRunner, runner_for
from famtui.programs.site import Site, own_command
from famtui.setup import registration, requirements

_WAKE_TIMEOUT = 180.0


class Checkup(Struct, frozen=True):
    actor: str
    program: str | None
    worktree: str | None
    problems: list[str]
    notes: list[str]
    woke: bool | None
    called_a_tool: bool | None = None
    committed: bool | None = None
    paid_by: str | None = None
    """`subscription` or `key`."""
    payer: str | None = None


def sandbox_fault(fam: Fam) -> str:
    """Why nothing can run, if the sandbox is on and does not work."""
    try:
        if settings.load(fam).sandbox.enabled:
            probe.require(fam)
    except Refused as refusal:
        return str(refusal)
    return ""


def _identity_problems(fam: Fam, actor: str, top: Path) -> Iterator[str]:
    """Ask as the agent's server would: from its worktree, with nothing in the environment to help."""
    finished = executor.run(Job([*own_command(), "whoami", "--json"], top, 30, {"XDG_DATA_HOME": ""}))
    answer = (
        codec.decode_object(finished.out.encode()) if finished.out.strip() else {"error": finished.reason}
    )
    if "error" in answer:
        yield f"In its worktree famtui says: {one_line(answer['error'], 400)}"
    elif (answer["actor"], answer["root"]) != (actor, str(fam.root)):
        yield f"Its worktree leads to {answer['actor']} in the fam at {answer['root']}."


def _config_problems(program: Program, site: Site) -> Iterator[str]:
    try:
        steps = registration.for_agents([(program, site)])[0].steps
    except Refused as refusal:
        yield str(refusal).replace("Can't merge into ", "famtui can't use ")
        return
    for step in steps:
        lacks = "is missing" if step.action == "create" else "is out of date, or has another famtui's path"
        yield f"{step.path} {lacks}. Run `famtui init`."


def _site(fam: Fam, place: workplace.Workplace) -> Site | None:
    with suppress(Refused):
        main = registry.operator_checkout(fam)
        work, home = (Workplace(c.top, c.common_dir) for c in (place.own or main, main))
        return registration.site_of(fam, work, home)
    return None


def _obstacles(program: Program, site: Site, trust: Trust | None) -> list[str]:
    """Why a loop's run would fail."""
    installed = requirements.missing(program) or requirements.too_old(program, site)
    return [
        *filter(None, [installed, trust.step if trust and trust.is_needed else None]),
        *requirements.botfam_servers(site),
    ]


def obstacles(fam: Fam, places: dict[str, workplace.Workplace]) -> dict[str, list[str]]:
    """The same, for these agents whose programs a loop is about to run."""
    chosen = settings.load(fam)

    def of(actor: str) -> list[str]:
        place = places[actor]
        site, program = _site(fam, place), programs.of(chosen.agent(actor))
        return (
            _obstacles(program, site, program.trust(site, autonomy.of(chosen, actor, place))) if site else []
        )

    with ThreadPoolExecutor(8) as pool:
        return dict(zip(places, pool.map(of, places), strict=True))


def wake_agents(operator: Operator) -> dict[str, Trial]:
    """One trial for each agent, all at once."""
    usual = settings.load(operator.fam).loop
    limits = replace(usual, timeout=min(usual.timeout, _WAKE_TIMEOUT))
    shift = Shift()

    def wake(actor: str) -> Trial:
        try:
            agent = identity.on_behalf_of(operator, actor)
            loop = Loop(agent, runner := runner_for(agent), limits, shift, lambda line: None)
            return wake_once(operator, loop, limits.timeout, is_program=isinstance(runner, ProgramRunner))
        except Refused as refusal:
            return Trial(f"It could not be woken: {refusal}")

    actors = operator.fam.agents()
    with ThreadPoolExecutor(8) as pool:
        try:
            return dict(zip(actors, pool.map(wake, actors), strict=True))
        finally:
            shift.interrupted = True  # on Ctrl+C, the runs end and their messages are withdrawn


def _payer_tonight(fam: Fam, actor: str) -> Payer | None:
    """A loop that is up may have been started from another shell."""
    known = status.read(fam, actor) if presence.is_seated(fam, actor, "loop", LockTable()) else None
    return known.payer if known and known.payer.program else None


def _check(fam: Fam, actor: str, chosen: settings.Settings, trial: Trial | None) -> Checkup:
    agent, problems, notes = chosen.agent(actor), list[str](), list[str]()
    try:
        place = workplace.find(fam, actor)
    except Refused as refusal:
        return Checkup(actor, agent.program or None, None, [str(refusal)], [], False if trial else None)
    if place.own:
        problems += _identity_problems(fam, actor, place.top)
    else:
        notes.append("It has no worktree here, so it must name itself, and `work` lets it edit nothing.")
    site, payer = _site(fam, place), None
    notes += filter(None, [roles.note(chosen, actor, fam.agents())])
    if agent.program and site:
        program = programs.of(agent)
        payer = None if agent.exec else _payer_tonight(fam, actor) or program.payer(place.top, agent.args)
        trust = program.trust(site, autonomy.of(chosen, actor, place))
        problems += [] if agent.exec else _obstacles(program, site, trust)
        why_not = str(program.why_not(place.top, chosen.sandbox.enabled, agent.args) or "")
        problems += list(_config_problems(program, site)) or [why_not] * (why_not not in ("", *problems))
        notes += filter(None, [autonomy.shortfall(chosen, actor)])
        notes += ["famtui can't tell what it costs. Grant it its key, files and hosts under [sandbox]."] * (
            program.name == ACP
        )
        if trust and not trust.is_needed:
            notes.append(trust.step)
    else:
        problems += requirements.botfam_servers(site) if site else []
        notes += [] if agent.exec else ["No program is known, so no program's config was checked."]
    if not os.access(fam.root, os.W_OK):
        problems.append("The fam's folder is not writable.")
    if trial and trial.problem and not any(known in trial.problem for known in problems):
        problems.append(trial.problem)
    proof = (trial.woke, trial.called_a_tool, trial.committed) if trial else (None, None, None)
    pays = (payer.kind or None, payer.in_words()) if payer else (None, None)
    return Checkup(
        actor, agent.program or None, str(place.top) if place.own else None, problems, notes, *proof, *pays
    )


def check_agents(fam: Fam, trials: dict[str, Trial]) -> list[Checkup]:
    chosen = settings.load(fam)
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda actor: _check(fam, actor, chosen, trials.get(actor)), fam.agents()))
