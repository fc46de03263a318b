"""Landing the train, and taking a change off it.

The operator's branch moves only to a commit that has been tested.
"""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from famstore import git
from famstore.checkouts import fastforward, sideclone, train
from famstore.errors import Refused
from famstore.execution import NO_UI, UiCallbacks
from famstore.fam import registry, settings
from famstore.fam.handles import Fam, Operator
from famstore.oversight import handled
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.pipeline import GateContext, beneath, changes, landed, read_context, returns
from famstore.proposals import cautions, logs
from famstore.text import count, from_home, listed, short
from famstore.train import planner
from famstore.train.driver import TrainDriver


def _aboard(state: train.Train) -> list[tuple[str, str]]:
    return [(car.proposal, car.commit) for car in state.cars]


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


def run(operator: Operator, callbacks: UiCallbacks = NO_UI) -> Report:
    said: list[str] = []
    TrainDriver(operator, callbacks, said.append).tend()
    state = train.read(operator.writable())
    summary = " ".join([*said, f"The train has {count(len(state.cars), 'change')}."])
    return Report(summary, data=as_json(operator.fam, state) | {"failed": bool(state.problem)})


def preview_of_run(operator: Operator) -> Preview:
    commands = planner.commands_for(settings.load(operator.writable()), [])
    lines = (
        "Merges each approved proposal on top of the others, and checks it, as you:",
        *(f"  $ {each}" for each in commands),
    )
    return Preview("Try the train again?", "Run", lines, partial(run, operator), is_slow=True)


def _cautions(fam: Fam, state: train.Train, context: GateContext) -> Iterator[str]:
    if not state.commands:
        yield "No check commands are set, so nothing has tested this."
    aboard = (context.proposals[car.proposal] for car in state.cars if car.proposal in context.proposals)
    reviewed = {path for one in aboard for path in one.revision.paths}
    brought = git.changed_paths(registry.operator_checkout(fam).top, state.base, state.commit)
    if unseen := [path for path in brought if path not in reviewed]:
        yield f"It also brings changes that were in no reviewed diff: {listed(unseen)}."
    for car in state.cars:
        if car.flaky:
            yield f"`{car.flaky}` failed once on “{car.title}”, and then passed. It may be flaky."
        if one := context.proposals.get(car.proposal):
            yield from (f"“{car.title}”: {each}" for each in cautions.sensitivity(one, context.settings))


def _land(operator: Operator, seen: train.Train, callbacks: UiCallbacks) -> Report | Preview:
    fam, reader = operator.writable(), logs.Reader(operator.fam)
    driver = TrainDriver(operator, callbacks, (said := list[str]()).append)
    while driver.bring_up_to_date():
        pass
    if _aboard(state := train.read(fam)) != _aboard(seen):
        if not state.cars and all(
            (one := reader.get(each)) and one.state == "merged" for each, _ in _aboard(seen)
        ):
            return Report(f"{seen.trunk} already has all of it.", data={"landed": [], "commit": state.base})
        driver.tend()  # those that no longer pass together board again one by one, or go back
        return land(
            operator, callbacks, "The train has changed since the preview, and nothing has landed yet.", *said
        )
    tip = fastforward.tip_of(registry.operator_checkout(fam))
    merges = [(logs.find(fam, car.proposal), car.merged) for car in state.cars]
    with sideclone.of(fam, tip, callbacks) as side:
        with train.changing(fam):
            with landed.record_landed(operator, merges, state.trunk):
                if (now := driver.context()).train.cars != state.cars or planner.rebuild(
                    now, tip.branch, tip.commit
                ):
                    raise Refused(
                        "The train or your branch changed just now, so nothing landed.", remedy="Try again."
                    )
                side.land(state.commit)
            train.write(fam, train.Train(trunk=state.trunk, base=state.commit, past=state.past[-100:]))
        side.take(state.commit)
        notes = side.follow_up("post-merge", "0")
    handled.note(fam, *(each for one, _ in merges for each in one.tasks))
    returns.after_the_trunk_moved(operator)
    summary = (
        f"Landed {count(len(state.cars), 'change')} on {state.trunk}, which is now at {short(state.commit)}."
    )
    return Report(
        " ".join([summary, *notes]),
        data={"landed": [car.proposal for car in state.cars], "commit": state.commit},
    )


def land(operator: Operator, callbacks: UiCallbacks = NO_UI, *news: str) -> Preview:
    fam = operator.writable()
    if not (state := train.read(fam)).cars:
        held = f" At its last try: {state.problem}" * bool(state.problem)
        raise Refused(
            " ".join(["Nothing is on the train.", *news[1:]]) + held, remedy="`famtui train run` tends it."
        )
    tip, context = fastforward.tip_of(registry.operator_checkout(fam)), read_context(fam)
    if tip.branch != state.trunk:
        raise Refused(
            f"The train is for {state.trunk}, and your checkout is on {tip.branch}.",
            remedy=f"Switch to {state.trunk}.",
        )
    top, staying = tip.checkout.top, planner.staying(context)
    commands = planner.commands_for(context.settings, staying)
    is_tested = not planner.rebuild(context, tip.branch, tip.commit)
    fastforward.check_room(
        top,
        set(git.changed_paths(top, state.base, state.commit))
        & set(git.changed_paths(top, tip.commit, state.commit)),
    )
    lines = [f"Moves {tip.branch} in {from_home(top)} forward by {count(len(state.cars), 'change')}:"]
    lines += (f"  {car.author}: {car.title}" for car in state.cars)
    if not is_tested:
        lines.append(
            f"{tip.branch}, a proposal or the settings have changed, so it is built and checked again first:"
        )
    elif commands:
        lines.append(f"Together, as commit {short(state.commit)}, they pass:")
    lines += (f"  $ {command}" for command in commands)
    return Preview(
        f"Land {count(len(state.cars), 'change')}?",
        "Land",
        tuple(lines),
        partial(_land, operator, state, callbacks),
        (*news, *_cautions(fam, state, context)),
        git.diff(top, state.base, state.commit, "--stat=70,50,30"),
        is_slow=not is_tested,
    )


def drop(operator: Operator, reference: str, callbacks: UiCallbacks = NO_UI) -> Preview:
    fam = operator.writable()
    seen, context = logs.find_open(fam, reference), read_context(fam)
    if not context.train.carries(seen.id, seen.commit):
        raise Refused(
            f"Proposal {short(seen.id)} is not on the train.", remedy="`famtui proposal withdraw` ends it."
        )
    aboard = [
        context.proposals[car.proposal] for car in context.train.cars if car.proposal in context.proposals
    ]
    above = [one for one in aboard if seen.id in beneath(one, context.proposals)]

    def proceed() -> Report:
        with logs.changing(operator, seen.id) as (_, log):
            log.append(logs.event(operator, "dropped", commit=seen.commit))
        handled.note(fam, seen.author, *(one.author for one in above))
        logs.announce(operator, seen.id, "drop", "took it off the train.")
        done = run(operator, callbacks)
        also = (
            f", and sent back what is built on it: {listed(f'“{one.summary}”' for one in above)}"
            if above
            else ""
        )
        return replace(done, summary=f"Dropped “{seen.summary}”{also}. {done.summary}")

    lines = [f"Ends {seen.author}'s proposal for good. Its commit stays in the repo."]
    lines += (f"“{one.summary}” is built on it, so that goes back to {one.author}." for one in above)
    lines.append("The rest are tested again.")
    return Preview(f"Drop “{seen.summary}”?", "Drop", tuple(lines), proceed, is_slow=True)
