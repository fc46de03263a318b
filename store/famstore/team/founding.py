"""Founding a fam, adopting botfam's, and adding agents and repos to one."""

import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import tomlkit
from msgspec import Struct

from famstore import git
from famstore.disk import files
from famstore.errors import Damaged, Refused
from famstore.fam import gate, manifest, names, registry, repo, roots, settings
from famstore.fam.handles import FORMAT_VERSION, Fam
from famstore.fam.repo import Checkout
from famstore.programs import ACP
from famstore.programs import NAMES as PROGRAMS
from famstore.team import test_command
from famstore.team.steps import Step, Undo, edit, parse_toml, read_existing
from famstore.text import listed, utc


class Recruit(Struct, frozen=True):
    name: str
    program: str = ""
    role: str = ""
    autonomy: str = ""


def parse_recruit(text: str) -> Recruit:
    """From `NAME[:PROGRAM[:ROLE]]`."""
    name, program, role = (part.strip() for part in [*text.split(":", 2), "", ""][:3])
    if names.check_actor_name(name).lower() == names.OPERATOR:
        raise Refused("The name operator is the human's, and no agent's.", remedy="Choose another.")
    if program and program not in PROGRAMS:
        others = f"It knows {listed(PROGRAMS)}. For any other, leave the program out."
        raise Refused(f"famtui can't set up {program!r}.", remedy=names.suggestion(program, PROGRAMS, others))
    return Recruit(name, program, role and names.check_name(role, "role"))


class Founding(Struct, frozen=True):
    fam: Fam
    name: str
    main: Checkout
    how: str
    """created, adopted, joined or kept"""
    agents: tuple[Recruit, ...]
    """The whole roster, as it will be."""
    steps: list[Step]
    """They come after all others, since the roster and then the pointer are what make the change count."""
    granted: dict[str, str]
    """The autonomy that this run sets, for each agent."""
    checks: test_command.Offer
    """The repo's own commands, if this run puts them in the settings."""


def _intended(root: str | None, checkout: Checkout, commits: list[str], separate: str | None) -> Fam:
    """The fam that this repo has, or would have."""
    own = roots.fam_of(checkout)
    member = own if own and own.has_member(checkout) else None
    if named := root or os.environ.get(roots.BY_VARIABLE):
        path = repo.real(os.path.expanduser(named))
        if files.exists(path) and not roots.looks_like_fam(path):
            raise Refused(f"{path} holds other things, and is not a fam.", remedy="Name an empty folder.")
    elif separate:
        path = repo.real(
            registry.data_home() / f"fam-{repo.fam_id(commits)}-{names.check_name(separate, 'fam')}"
        )
    elif own and own.root.is_dir():
        return own
    else:
        usual = f"fam-{repo.fam_id(commits)}"
        elsewhere = (fam.root for fam in registry.known_fams() if fam.root.name == usual)
        path = next(elsewhere, repo.real(registry.data_home() / usual))
    if member and member.root != path:
        raise Refused(f"This repo already belongs to the fam at {member.root}.", remedy="Keep to that one.")
    return Fam(path, checkout=checkout)


def _check_reachable(checkout: Checkout, fam: Fam) -> None:
    """A fam that can't be seen from here may be alive where the repo is mounted from.

    It was deleted only if the new one would be in the very same place, in a folder that is there.
    """
    pointed = checkout.pointer()
    if pointed and not pointed.is_dir() and not (pointed == fam.root and pointed.parent.is_dir()):
        raise Refused(
            f"This repo's fam is at {pointed}, which can't be seen from here. Is this a container?",
            remedy="Run init where that folder is. If it is gone for good: famtui init --afresh",
        )


def plan(
    recruits: Sequence[Recruit],
    *,
    root: str | None = None,
    join: bool = False,
    separate: str | None = None,
    autonomy: str | None = None,
    afresh: bool = False,
    cwd: Path | None = None,
) -> Founding:
    if join or afresh:
        gate.check_terminal()
    checkout = next(iter(repo.enclosing(here := cwd or roots.current_folder())), None)
    roots.check_linked(here)
    if checkout is None:
        raise Refused("This folder is not in a git repo.", remedy="Run it in your project.")
    if not (commits := checkout.root_commits()):
        raise Refused("This repo has no commit yet, and a fam is known by the first.", remedy="Make one.")
    fam = _intended(root, checkout, commits, separate)
    if not afresh:
        _check_reachable(checkout, fam)
    exists = files.exists(fam.root / manifest.FILE)
    if exists and (refusal := fam.why_read_only()):
        raise refusal
    outsider = exists and not fam.has_member(checkout)
    if outsider and checkout.pointer() == fam.root and roots.former_git_dirs(fam):
        raise roots.moved(fam)
    if outsider and not join:
        raise Refused(
            f"The fam {fam.manifest.name or fam.name} belongs to another copy of this repo.",
            remedy="Choose another name."
            if separate
            else "The operator can add this copy with `famtui init --join`, or give it a fam of its own "
            "with `famtui init --separate NAME`.",
        )
    if join and not exists:
        raise Refused("There is no fam for this repo to join.", remedy="Start one with `famtui init`.")
    main = _main_checkout(fam, checkout)
    is_among_branches = main.git_dir != main.common_dir and main.common_dir.parent == main.top.parent
    name = fam.manifest.name or separate or (main.top.parent if is_among_branches else main.top).name
    granted = _granted(fam, recruits, autonomy)
    agents = _roster(fam, recruits, granted)
    checks = (
        test_command.Offer() if exists or files.exists(settings.path(fam)) else test_command.offer(main.top)
    )
    pointed = checkout.pointer() == fam.root
    steps = _settings_steps(fam, agents, checks) + _manifest_steps(fam, name, main, commits, agents)
    if not pointed:
        steps.append(pointer_step(fam, checkout))
    how = "joined" if outsider else "created" if not exists else "kept" if pointed else "adopted"
    return Founding(fam, name, main, how, agents, steps, granted, checks)


def private_folder(founding: Founding) -> list[Step]:
    """The first step in a new fam. Its mail and its runs' output are nobody else's to read."""
    root = founding.fam.root

    def make(undo: Undo) -> None:
        undo.keep_folders(root / manifest.FILE)
        files.make_folder(root)
        root.chmod(0o700)

    return (
        [Step("create", "the fam's folder, for you alone", root, make)] if founding.how == "created" else []
    )


def _main_checkout(fam: Fam, checkout: Checkout) -> Checkout:
    """Where the git dir is kept elsewhere, or is bare, it is the checkout that init first ran in."""
    recorded = (repo.checkout_at(Path(path)) for path in fam.manifest.repo_paths)
    known = [c for c in (*recorded, checkout) if c and c.common_dir == checkout.common_dir]
    candidates = (*repo.worktrees(checkout.common_dir), *known)
    if main := next((c for c in candidates if c.git_dir == c.common_dir and not c.is_bare), None):
        return main
    usable = [c for c in (*known, *candidates) if not (c.is_bare or c.actor(fam.roster))]
    if not usable:
        raise Refused(
            "This repo is bare, and has no worktree of yours.", remedy="Make one with `git worktree add`."
        )
    if usable[0] in known:
        return usable[0]
    trunk = git.branch(checkout.top)
    return next((c for c in usable if git.branch(c.top) == trunk), usable[0])


def _granted(fam: Fam, recruits: Sequence[Recruit], autonomy: str | None) -> dict[str, str]:
    """A new agent may work, unless an agent is adding it. Others change only on the operator's word."""
    known, present = settings.load(fam), fam.agents()
    by_agent = gate.is_agents()
    granted = {}
    for name in [recruit.name for recruit in recruits] or fam.roster:
        before, usual = known.agent(name).autonomy, "" if name in present else "mail" if by_agent else "work"
        if (level := autonomy or before or usual) != before:
            granted[name] = level
    if autonomy and any(name in present or (by_agent and autonomy == "work") for name in granted):
        gate.check_terminal()
    return granted


def _roster(fam: Fam, recruits: Sequence[Recruit], granted: dict[str, str]) -> tuple[Recruit, ...]:
    """What is given now wins over the settings, and those over what a name implies."""
    known = settings.load(fam)
    agents: dict[str, Recruit] = {}
    for recruit in (*map(Recruit, fam.roster), *recruits):
        name = recruit.name
        names.check_case(name, [*agents, *files.listing(fam.root)])
        before = agents.get(name) or known.agent(name)
        program = recruit.program or before.program or (name if name in PROGRAMS and name != ACP else "")
        agents[name] = Recruit(name, program, recruit.role or before.role, granted.get(name, ""))
    return tuple(agents.values())


def _manifest_steps(
    fam: Fam, name: str, main: Checkout, commits: list[str], agents: Sequence[Recruit]
) -> list[Step]:
    def change(text: str) -> str:
        document = parse_toml(text if text.endswith("\n") or not text else text + "\n")
        for key, value in (("name", name), ("created_at", utc(fam.clock())), ("root_set", commits)):
            document.setdefault(key, value)
        wanted = {"roster": [agent.name for agent in agents], "repo_paths": [str(main.top)]}
        wanted["object_stores"] = [] if fam.has_member(main) else [str(main.object_stores[0])]
        for key, values in wanted.items():
            present = list(document.get(key, []))
            if key not in document or not set(values) <= set(present):
                document[key] = list(dict.fromkeys([*present, *values]))
        return tomlkit.dumps(document)

    path = fam.root / manifest.FILE
    return edit("the roster and the member repos", path, read_existing(path), change)


def _first_settings(checks: test_command.Offer) -> str:
    text = settings_template()
    values = {
        "commands": [checks.command] * bool(checks.command),
        "junit": checks.junit,
        "setup": checks.setup,
    }
    for key, value in values.items():
        if value:
            text = text.replace(f"# {tomlkit.dumps({key: value[:0]})}", tomlkit.dumps({key: value}))
    return text


def _settings_steps(fam: Fam, agents: Sequence[Recruit], checks: test_command.Offer) -> list[Step]:
    def change(text: str) -> str:
        text = text or _first_settings(checks)
        for agent in agents:
            wanted = {key: value for key in ("program", "role", "autonomy") if (value := getattr(agent, key))}
            document = parse_toml(text)
            known = document.get("agents", {})
            if not isinstance(known, dict) or not isinstance(known.get(agent.name, {}), dict):
                raise Damaged("its agents are not tables")
            if agent.name in known:
                known[agent.name].update({k: v for k, v in wanted.items() if known[agent.name].get(k) != v})
                text = tomlkit.dumps(document)
            elif wanted:
                text = f"{text.rstrip()}\n\n{tomlkit.dumps({'agents': {agent.name: wanted}})}"
        parse_toml(text)
        return text

    path, version = settings.path(fam), fam.own / "version"
    marking = edit("the format version", version, read_existing(version), lambda old: f"{FORMAT_VERSION}\n")
    return marking + edit("the settings", path, read_existing(path), change)


def settings_template() -> str:
    return resources.files("famstore.fam").joinpath("settings.toml").read_text(encoding="utf-8")


def pointer_step(fam: Fam, checkout: Checkout) -> Step:
    pointer = checkout.common_dir / repo.POINTER

    def point(undo: Undo) -> None:
        if link := registry.link_for(fam.root):
            undo.keep_folders(link)
            undo.by(files.remove, link)
            registry.remember(fam.root)
        undo.write(pointer, os.fsencode(fam.root) + b"\n")

    return Step(
        "update" if files.exists(pointer) else "create", "the repo's pointer to its fam", pointer, point
    )
