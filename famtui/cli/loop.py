"""The wake loop, and the operator's hand on it."""

import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click
from msgspec.structs import replace

from famstore.errors import Refused
from famstore.fam import gate, identity, settings
from famstore.fam.handles import Agent, Fam, Operator
from famstore.text import clock_time, count, listed, local
from famtui.__main__ import settle_in
from famtui.cli import completing
from famtui.cli.commands import Duration, Guard, check_writable, command, open_fam
from famtui.cli.output import Reply, say

if TYPE_CHECKING:
    from famstore.waking.loop import Loop


def _agents(actor: str | None, everyone: bool) -> list[Agent]:
    if actor and everyone:
        raise click.UsageError("Give an ACTOR or --all, not both.")
    if everyone:
        gate.check_terminal()
    fam = open_fam()
    if not gate.at_terminal():
        return [identity.as_own_loop(fam, actor)]
    if not (actor or everyone):
        raise click.UsageError("Give an ACTOR, or --all.")
    if not (names := [actor] if actor else fam.agents()):
        raise Refused("This fam has no agents.", remedy="Add some with `famtui init --agents`.")
    return [identity.on_behalf_of(gate.as_operator(fam), name) for name in names]


def _end_time(text: str | None, now: float) -> float | None:
    from famstore.times import parse_end

    try:
        end = None if text is None else parse_end(text, now)
    except Refused:
        raise click.BadParameter(
            "give a time such as 07:00 or 7am, or a duration such as 8h.", param_hint="--until"
        ) from None
    if end is not None and end <= now:
        raise click.BadParameter("that time has passed.", param_hint="--until")
    return end


def _report(fam: Fam, line: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        say(f"{local(fam.clock(), '%H:%M:%S')} {line}")


def _say_who_can_work(fam: Fam, loops: Sequence["Loop"]) -> list[str]:
    """Gives those who can be run. A program that looks unready is tried all the same: it may yet be mended."""
    from famstore.waking.autonomy import shortfall
    from famtui.harness.checkup import obstacles
    from famtui.harness.runner import ProgramRunner

    startable, programs = [], {}
    for each in loops:
        try:
            place = each.find_workplace()
            if isinstance(each.runner, ProgramRunner):
                if refusal := each.runner.program.why_no_tools(place.top):
                    raise refusal
                programs[each.agent.name] = place
            startable.append(each.agent.name)
        except Refused as refusal:
            each.fail(refusal)
    if not startable:
        raise Refused("No agent can be run.")
    for actor, found in obstacles(fam, programs).items():
        for obstacle in found:
            say(f"{actor} can't work yet. {obstacle}")
        if lack := shortfall(settings.load(fam), actor):
            say(lack)
    return startable


def _say_who_is_woken(fam: Fam, names: Sequence[str], until: float | None) -> None:
    from famstore.waking import status

    paused = [name for name in names if status.pause_path(fam, name).exists()]
    ending = f" until {clock_time(until, fam.clock())}" if until else ""
    if awake := [name for name in names if name not in paused]:
        say(f"Waking {listed(awake, 30)} on mail{ending}. Ctrl+C stops it.")
    for name in paused:
        say(f"Waking {name} on mail only after `famtui resume {name}`: it is paused.")
    say("A sleeping machine wakes nobody, so keep this one awake (caffeinate, systemd-inhibit).")


@command(Guard.NONE, "loop --all --until 07:00", reports=False, who="an agent for itself, or the operator")
@click.argument("actor", required=False, shell_complete=completing.actors)
@click.option("--all", "everyone", is_flag=True, help="Every agent's loop. For the operator.")
@click.option("--exec", "run", metavar="CMD", help="Run this, with one message a line on stdin as JSON.")
@click.option("--until", metavar="TIME", help="Start no run after this time, such as 7am, or duration.")
@click.option("--max-total", type=click.IntRange(1), metavar="N", help="Stop after N wakes in all.")
@click.option(
    "--max-wakes", type=click.IntRange(1), metavar="N", help="Wakes an hour for each agent. [default: 30]"
)
@click.option("--timeout", type=Duration(), help="End a run after this long. [default: 30m]")
@click.option("--print-service", is_flag=True, help="Print a service that runs this loop, and exit.")
@click.option("--system", type=click.Choice(["systemd", "launchd"]), help="Which kind of service.")
def loop(
    actor: str | None,
    everyone: bool,
    run: str | None,
    until: str | None,
    max_total: int | None,
    max_wakes: int | None,
    timeout: float | None,
    print_service: bool,
    system: str | None,
) -> Reply | None:
    """Sleep until an agent has mail, then run it with the mail in hand.

    It resumes the agent's own program, unless given --exec. The mail is acked only if the run is done. It exits 1
    if it made runs and none succeeded.
    """
    from famstore.waking.loop import Loop, run_all
    from famstore.waking.shift import Shift
    from famtui.harness import service
    from famtui.harness.runner import runner_for

    check_writable()
    if timeout == 0:
        raise click.BadParameter("it must be longer than zero.", param_hint="--timeout")
    if run is not None and not run.strip():
        raise click.BadParameter("the command is empty.", param_hint="--exec")
    if print_service and (until or max_total):
        raise click.UsageError("A service runs until it is stopped, so it takes no --until or --max-total.")
    if system and not print_service:
        raise click.UsageError("--system goes with --print-service.")
    agents = _agents(actor, everyone)
    fam = agents[0].fam
    if print_service:
        given = {"--exec": run, "--max-wakes": max_wakes, "--timeout": timeout}
        options = [word for flag, value in given.items() if value for word in (flag, str(value))]
        kind = system or ("launchd" if sys.platform == "darwin" else "systemd")
        for agent in agents:
            runner_for(agent, run)
        return Reply(None, "\n".join(service.definition(agent, options, kind) for agent in agents))
    chosen = settings.load(fam)
    for problem in chosen.problems:
        say(f"A setting is ignored: {problem}")
    usual = chosen.loop
    limits = replace(usual, max_wakes=max_wakes or usual.max_wakes, timeout=timeout or usual.timeout)
    shift = Shift(_end_time(until, fam.clock()), max_total)
    loops: list[Loop] = []

    def interrupt(*_: object) -> None:
        shift.interrupted = True
        for each in loops:
            each.rung.set()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # under nohup it outlives the terminal
            signal.signal(number, interrupt)
    with ExitStack() as running:
        for agent in agents:
            try:
                made = Loop(agent, runner_for(agent, run), limits, shift, lambda line: _report(fam, line))
                loops.append(running.enter_context(made))
            except Refused as refusal:
                if not everyone:
                    raise
                say(f"Not waking {agent.name}. {refusal}")
        if not loops:
            raise Refused("No loop could be started.")
        _say_who_is_woken(fam, _say_who_can_work(fam, loops), shift.until)
        settle_in()
        run_all(loops)
    _report(fam, f"Stopped after {count(max_total, 'wake')}." if max_total and not shift.left else "Stopped.")
    if shift.any_failed and not shift.any_succeeded:
        raise Refused("No run succeeded.", remedy="`famtui status` says why.")
    return None


def _switch(name: str, description: str) -> click.Command:
    def run(operator: Operator, actors: tuple[str, ...]) -> Reply:
        from famstore.waking import status

        chosen = list(actors or operator.fam.agents())
        status.set_paused(operator, chosen, paused=name == "pause")
        return Reply(
            {"actors": chosen, "paused": name == "pause"},
            f"{name.capitalize()}d waking for {listed(chosen, 30)}.",
        )

    run.__doc__ = description
    taking = click.argument("actors", metavar="[ACTOR]...", nargs=-1, shell_complete=completing.actors)
    return command(Guard.OPERATOR, f"{name} ada", name=name)(taking(run))


pause = _switch("pause", "Stop waking these agents, or all. A run under way goes on.")
resume = _switch("resume", "Wake these agents again, or all, with no back-off and a fresh budget.")
