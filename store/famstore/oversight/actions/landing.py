"""Running the train, and landing it. The operator's branch moves only to a commit that has been tested."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from famstore import git
from famstore.checkouts import fastforward, sideclone, train
from famstore.errors import Refused
from famstore.execution import NO_UI, UiCallbacks
from famstore.fam import registry, settings
from famstore.fam.handles import Fam, Operator
from famstore.oversight import handled
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.pipeline import GateContext, changes, landed, read_context, returns, steps
from famstore.proposals import cautions, logs
from famstore.proposals.fold import MERGED, Proposal
from famstore.text import count, from_home, short
from famstore.train import forecast, planner
from famstore.train.driver import TrainDriver
from famstore.train.line import trunk_of


def as_json(fam: Fam, state: train.Train) -> dict[str, object]:
    checks = changes.NOT_RUN if not state.cars else changes.PASSED if state.commands else changes.NONE_SET
    return {
        "branch": train.BRANCH,
        "commit": state.commit if state.cars else None,
        "proposals": [car.proposal for car in state.cars],
        "checks": checks,
        "commands": state.commands,
        "trunk": state.trunk or None,
        "base": state.base or None,
        "problem": state.problem or None,
        "tended": train.is_tended(fam),
    }


def is_current(fam: Fam) -> bool:
    """False if it must be built again, since its branch, the settings or a change aboard have changed."""
    trunk = trunk_of(fam)
    return planner.is_whole(read_context(fam), trunk.branch, trunk.commit)


def run(operator: Operator, callbacks: UiCallbacks = NO_UI, only: Sequence[str] | None = None) -> Report:
    said: list[str] = []
    (driver := TrainDriver(operator, callbacks, said.append)).tend(only)
    state = train.read(operator.writable())
    tested = ", and its checks pass" * bool(state.cars and state.commands)
    left = steps.boardings(changes.judge_open(driver.context())) if only == () else []
    more = [f"The night tests {number:,} more next."] if (number := sum(c.may_board for c in left)) else []
    summary = " ".join([*said, f"The train has {count(len(state.cars), 'change')}{tested}.", *more])
    return Report(summary, data=as_json(operator.fam, state) | {"failed": bool(state.problem)})


def rebuild(operator: Operator, callbacks: UiCallbacks) -> Report:
    """After a change was taken off or put back. What has yet to board is left to the night, if one is on."""
    try:
        return run(operator, callbacks, () if train.is_tended(operator.fam) else None)
    except Refused as refusal:
        return Report(f"The train has not been built again. {refusal}", data={"failed": True})


def preview_of_run(operator: Operator) -> Preview:
    commands = planner.commands_for(settings.load(operator.writable()), [])
    lines = (
        "Applies the approved changes on top of the train, and checks them:",
        *(f"  $ {each}" for each in commands),
    )
    return Preview("Try the train again?", "Run", lines, partial(run, operator), is_slow=True)


def _cautions(context: GateContext, staying: Sequence[Proposal], commands: Sequence[str]) -> Iterator[str]:
    if not commands:
        yield "No check commands are set, so nothing has tested this."
    cars = {car.proposal: car for car in context.train.cars}
    for one in staying:
        if flaky := cars.pop(one.id).flaky:
            yield f"`{flaky}` failed once on “{one.summary}”, and then passed. It may be flaky."
        yield from (f"“{one.summary}”: {each}" for each in cautions.sensitivity(one, context.settings))


def move_trunk(
    operator: Operator,
    tip: fastforward.Tip,
    merges: Sequence[tuple[Proposal, str]],
    last_look: Callable[[], None],
    callbacks: UiCallbacks,
    within: AbstractContextManager[None] = nullcontext(),  # noqa: B008
) -> list[str]:
    """To the last of these commits, unless `last_look` refuses. Gives what the operator should know."""
    with sideclone.of(operator.fam, tip, callbacks) as side:
        with within, landed.record_landed(operator, merges, tip.branch):
            last_look()
            side.land(commit := merges[-1][1])
        side.take(commit)
        notes = side.follow_up("post-merge", "0")
    handled.note(operator.fam, *(each for one, _ in merges for each in one.tasks))
    returns.after_the_trunk_moved(operator)
    return notes


@contextmanager
def _emptying(fam: Fam, state: train.Train) -> Iterator[None]:
    with train.changing(fam):
        yield
        train.write(fam, train.Train(trunk=state.trunk, base=state.commit, past=train.read(fam).past))


def _land(
    operator: Operator, trunk: str, seen: Sequence[Proposal], callbacks: UiCallbacks
) -> Report | Preview:
    fam, said = operator.writable(), list[str]()
    (driver := TrainDriver(operator, callbacks, said.append)).tend([one.id for one in seen])
    state, now = train.read(fam), [logs.find(fam, one.id) for one in seen]
    if all(one.state == MERGED for one in now):
        return Report(f"{trunk} already has all of it.", data={"landed": [], "commit": state.base})
    if {(car.proposal, car.commit) for car in state.cars} != {(one.id, one.commit) for one in seen}:
        news = "The train has changed since the preview, and nothing has landed yet."
        return land(operator, callbacks, news, *said)
    tip, by_id = fastforward.tip_of(registry.operator_checkout(fam)), {one.id: one for one in now}

    def last_look() -> None:
        context = driver.context()
        if context.train.cars != state.cars or not planner.is_whole(context, tip.branch, tip.commit):
            raise Refused(
                "The train or your branch changed just now, so nothing landed.", remedy="Try again."
            )

    merges = [(by_id[car.proposal], car.merged) for car in state.cars]
    notes = move_trunk(operator, tip, merges, last_look, callbacks, _emptying(fam, state))
    summary = f"Landed {count(len(merges), 'change')} on {trunk}, which is now at {short(state.commit)}."
    data = {"landed": [car.proposal for car in state.cars], "commit": state.commit}
    return Report(" ".join([summary, *notes]), data=data)


def land(operator: Operator, callbacks: UiCallbacks = NO_UI, *news: str) -> Preview:
    fam = operator.writable()
    state, staying = (context := read_context(fam)).train, planner.staying(context)
    if not staying:
        held = f" At its last try: {state.problem}" * bool(state.problem)
        raise Refused(
            " ".join(["Nothing is on the train.", *news[1:]]) + held, remedy="`famtui train run` tends it."
        )
    tip = fastforward.tip_of(registry.operator_checkout(fam))
    if tip.branch != state.trunk:
        raise Refused(
            f"The train is for {state.trunk}, and your checkout is on {tip.branch}.",
            remedy=f"Switch to {state.trunk}.",
        )
    top, commands = tip.checkout.top, planner.commands_for(context.settings, staying)
    is_tested, size = planner.is_whole(context, tip.branch, tip.commit), count(len(staying), "change")
    paths = {path for one in staying for path in one.revision.paths}
    fastforward.check_room(tip.checkout, paths.intersection(git.changed_paths(top, tip.commit, state.commit)))
    lines = [f"Moves {tip.branch} in {from_home(top)} forward by {size}, one commit each:"]
    lines += (f"  {one.author}: {one.summary}" for one in staying)
    if not is_tested:
        lines.append(
            f"{tip.branch}, a proposal or the settings have changed, so it is built and checked again first:"
        )
    elif commands:
        lines.append(f"Together, as commit {short(state.commit)}, they pass:")
    lines += (f"  $ {command}" for command in commands)
    return Preview(
        f"Land {size}?",
        "Land",
        tuple(lines),
        partial(_land, operator, tip.branch, staying, callbacks),
        (*news, *_cautions(context, staying, commands)),
        forecast.stat(tip.checkout, state, staying),
        is_slow=not is_tested,
    )
