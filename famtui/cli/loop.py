"""The wake loop, and the operator's hand on it."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

import click

from famstore.errors import Refused
from famstore.fam import gate, identity
from famstore.fam.handles import Agent, Operator
from famstore.text import listed
from famtui.__main__ import settle_in
from famtui.cli import completing
from famtui.cli.commands import (
    Duration,
    Guard,
    carried_out,
    check_writable,
    command,
    open_fam,
    wants_json,
    yes_option,
)
from famtui.cli.output import Reply, say

_SLEEP = "A sleeping machine wakes nobody, so keep this one awake (caffeinate, systemd-inhibit)."


def _on_behalf(operator: Operator, actors: Sequence[str]) -> list[Agent]:
    if not (names := dict.fromkeys(actors or operator.fam.agents())):
        raise Refused("This fam has no agents.", remedy="Add some with `famtui init --agents`.")
    return [identity.on_behalf_of(operator, name) for name in names]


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
    return _on_behalf(gate.as_operator(fam), [actor] if actor else [])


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


def _dollars(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is not None and not (
        re.fullmatch(r"\$?(\d{1,9}(\.\d*)?|\.\d+)", text.strip()) and float(text.strip(" $"))
    ):
        raise click.BadParameter("give dollars above zero, such as 40 or 7.50.")
    return None if text is None else float(text.strip(" $"))


def _say(line: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        say(line)


_until = click.option(
    "--until", metavar="TIME", help="Start no run after this time, such as 7am, or duration."
)
_max_total = click.option(
    "--max-total", type=click.IntRange(1), metavar="N", help="Stop after N wakes in all."
)
_max_spend = click.option(
    "--max-spend", metavar="USD", callback=_dollars, help="Start no run once this much is spent."
)
_train = click.option("--train", is_flag=True, help="Apply and test approved work on fam/train.")
_push = click.option(
    "--push", is_flag=True, help="With --train: push it as a pull request, and have its feedback seen to."
)
_actors = click.argument("actors", metavar="[ACTOR]...", nargs=-1, shell_complete=completing.actors)


def _check_push(train: bool, push: bool) -> None:
    if push and not train:
        raise click.UsageError("--push goes with --train.")


def _see_to_the_sandbox(operator: Operator) -> None:
    from famstore.oversight.actions import unconfining

    if (offer := unconfining.offer(operator)) and wants_json():
        raise Refused(offer.lines[0], remedy="`famtui start`, at a terminal, says what you can do.")
    if offer:
        say(str(carried_out(offer).text))


@command(Guard.OPERATOR, "start --train --until 7am --max-spend 40")
@_actors
@_until
@_max_total
@_max_spend
@_train
@_push
def start(
    operator: Operator,
    actors: tuple[str, ...],
    until: str | None,
    max_total: int | None,
    max_spend: float | None,
    train: bool,
    push: bool,
) -> Reply:
    """Start the night in the background.

    It wakes these agents, or all, whenever they have something to do.
    """
    from famstore.execution.background import Start, detach
    from famstore.loops import night
    from famtui.night import NightRunner, Terms

    _check_push(train, push)
    fam = operator.writable()
    _see_to_the_sandbox(operator)
    agents, terms = (
        _on_behalf(operator, actors),
        Terms(
            _end_time(until, fam.clock()),
            max_total,
            max_spend,
            tends=operator if train else None,
            pushes=push,
        ),
    )

    def keep(began: Start, report: Callable[[], None]) -> None:
        from wakepy import keep

        def tell(line: str) -> None:
            began.lines += [] if began.actors else [line]
            _say(line)

        with (
            NightRunner(agents, terms, tell, several=len(agents) > 1) as runner,
            keep.running(on_fail="pass") as awake,
        ):
            began.keeps_awake = bool(awake.active)
            tell(
                "This machine is kept awake, unless you close its lid."
                if awake.active
                else f"famtui can't keep this machine awake. {_SLEEP}"
            )
            began.actors = runner.startable
            report()
            settle_in()
            runner.run()

    began = detach(night.log_path(fam), keep)
    if began.cause:
        raise Refused("\n".join([*began.lines, began.cause]), remedy=began.remedy)
    night.remember(fam, night.Evening(actors, until or "", max_total, max_spend, train, push))
    data = {"actors": began.actors, "pid": began.pid, "keeps_awake": began.keeps_awake, "notes": began.lines}
    data |= {
        "until": terms.until,
        "max_total": max_total,
        "max_spend": max_spend,
        "train": train,
        "push": push,
    }
    return Reply(data, "\n".join([*began.lines, "It goes on in the background until `famtui stop`."]))


@command(Guard.OPERATOR, "stop")
@_actors
@click.option(
    "--now", is_flag=True, help="End the runs and the train's checks too. The runs' mail is unread again."
)
def stop(operator: Operator, actors: tuple[str, ...], now: bool) -> Reply:
    """Stop these agents' loops, or all, once their runs have finished."""
    from famstore.oversight.actions import stopping

    return carried_out(stopping.stop_night(operator, actors, now=now))


@command(Guard.OPERATOR, "open ada", reports=False)
@click.argument("actor", shell_complete=completing.actors)
@yes_option
def open_(operator: Operator, actor: str, yes: bool) -> Reply:
    """Take an agent over: pause its loop, and open its program here, in its conversation."""
    from famstore.execution import UiCallbacks
    from famtui import handover

    return carried_out(
        handover.take_over(operator, actor, UiCallbacks(lend_terminal=lambda why, run: run())), yes
    )


@command(Guard.NONE, "loop --all --until 07:00", reports=False, who="an agent for itself, or the operator")
@click.argument("actor", required=False, shell_complete=completing.actors)
@click.option("--all", "everyone", is_flag=True, help="Every agent's loop. For the operator.")
@click.option("--exec", "run", metavar="CMD", help="Run this, with one message a line on stdin as JSON.")
@_until
@_max_total
@_max_spend
@_train
@_push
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
    max_spend: float | None,
    train: bool,
    push: bool,
    max_wakes: int | None,
    timeout: float | None,
    print_service: bool,
    system: str | None,
) -> Reply | None:
    """Sleep until an agent has mail, a review or a ready task, then run it.

    It resumes the agent's own program, unless given --exec. The mail is acked only if the run is done. It exits 1
    if it made runs and none succeeded.
    """
    from famtui.night import NightRunner, Terms
    from famtui.programs.runner import runner_for
    from famtui.setup import service

    check_writable()
    _check_push(train, push)
    if timeout == 0:
        raise click.BadParameter("it must be longer than zero.", param_hint="--timeout")
    if run is not None and not run.strip():
        raise click.BadParameter("the command is empty.", param_hint="--exec")
    if print_service and (until or max_total or max_spend or train):
        raise click.UsageError(
            "A service runs until it is stopped, so it takes no --until, --max-total, --max-spend or --train."
        )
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
    terms = Terms(
        _end_time(until, fam.clock()),
        max_total,
        max_spend,
        max_wakes,
        timeout,
        run,
        gate.as_operator(fam) if train else None,
        push,
    )
    with NightRunner(agents, terms, _say, several=everyone) as runner:
        _say(f"Ctrl+C stops it. {_SLEEP}")
        settle_in()
        runner.run()
    return None


def _switch(name: str, description: str) -> click.Command:
    def run(operator: Operator, actors: tuple[str, ...]) -> Reply:
        from famstore.loops import status

        chosen = list(actors or operator.fam.agents())
        status.set_paused(operator, chosen, paused=name == "pause")
        return Reply(
            {"actors": chosen, "paused": name == "pause"},
            f"{name.capitalize()}d waking for {listed(chosen, 30)}.",
        )

    run.__doc__ = description
    return command(Guard.OPERATOR, f"{name} ada", name=name)(_actors(run))


pause = _switch("pause", "Stop waking these agents, or all. A run under way goes on.")
resume = _switch("resume", "Wake these agents again, or all, with no back-off and a fresh budget.")
