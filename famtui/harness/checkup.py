"""Whether each agent's set-up works. It reads and asks; it starts no server and takes no lock."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from famstore.disk import codec, process
from famstore.errors import Refused
from famstore.fam import registry, settings
from famstore.fam.handles import Fam
from famstore.team.worktrees import Workplace
from famstore.text import one_line
from famtui.harness.programs import PROGRAMS, Program, Site, own_command


class Checkup(Struct, frozen=True):
    actor: str
    program: str | None
    worktree: str | None
    problems: list[str]
    notes: list[str]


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


def check_agents(fam: Fam) -> list[Checkup]:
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
        checkups.append(Checkup(actor, name or None, str(own.top) if own else None, problems, notes))
    return checkups
