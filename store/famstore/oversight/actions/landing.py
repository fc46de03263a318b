"""Running the train, and landing it. The operator's branch moves only to a commit that has been tested."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from famstore import git
from famstore.checkouts import fastforward, sideclone, train
from famstore.checkouts import trunk as trunks
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.evidence.observation import in_words
from famstore.execution import NO_UI, UiCallbacks
from famstore.fam import registry, settings
from famstore.fam.handles import Fam, Operator
from famstore.forge import record as pulls
from famstore.oversight import handled
from famstore.oversight.actions import departing
from famstore.oversight.actions.departing import Answers, Departure
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.pipeline import changes, evidence, landed, read_context, returns, steps
from famstore.proposals import logs
from famstore.proposals.fold import MERGED, Proposal
from famstore.text import count, from_home, short
from famstore.train import forecast, planner
from famstore.train.driver import TrainDriver
from famstore.train.line import trunk_of


def as_json(fam: Fam, state: train.Train) -> Json:
    context = read_context(fam)
    checks = changes.NOT_RUN if not state.cars else changes.PASSED if state.commands else changes.NONE_SET
    return {
        "branch": train.BRANCH,
        "commit": state.commit if state.cars else None,
        "proposals": [car.proposal for car in state.cars],
        "checks": checks,
        "evidence": {one.id: evidence.of(one, context) for one in planner.staying(context)},
        "commands": state.commands,
        "trunk": state.trunk or None,
        "base": state.base or None,
        "problem": state.problem or None,
        "tended": train.is_tended(fam),
        "pull_request": pulls.read(fam).as_json(),
    }


def is_current(fam: Fam) -> bool:
    """False if it must be built again, since its branch, the settings or a change aboard have changed."""
    trunk = trunk_of(fam)
    return planner.is_whole(read_context(fam), trunk.branch, trunk.commit)


def run(operator: Operator, callbacks: UiCallbacks = NO_UI, only: Sequence[str] | None = None) -> Report:
    said: list[str] = []
    driver = TrainDriver(operator, callbacks, said.append)
    driver.tend_and_compare() if only is None else driver.tend(only)
    state = train.read(operator.writable())
    tested = (
        "" if not state.cars else ", and its checks pass" if state.commands else ", and no checks are set"
    )
    left = steps.boardings(changes.judge_open(driver.context())) if only == () else []
    more = [f"The night tests {number:,} more next."] if (number := sum(c.may_board for c in left)) else []
    held = (
        f"“{one.summary}” is held. {in_words(one.holds)}"
        for one in departing.held(driver.context())
        if only is None
    )
    summary = " ".join([*said, f"The train has {count(len(state.cars), 'change')}{tested}.", *more, *held])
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


def _land(operator: Operator, shown: Departure, callbacks: UiCallbacks) -> Outcome:
    fam, trunk, said = operator.writable(), shown.context.train.trunk, list[str]()
    news = shown.make_ready(operator, driver := TrainDriver(operator, callbacks, said.append))
    state, now = train.read(fam), [logs.find(fam, one.id) for one in shown.staying]
    if all(one.state == MERGED for one in now):
        return Report(f"{trunk} already has all of it.", data={"landed": [], "commit": state.base})
    if news:
        return land(operator, callbacks, f"{news} since the preview, and nothing has landed yet.", *said)
    tip, by_id = fastforward.tip_of(registry.operator_checkout(fam)), {one.id: one for one in now}

    def last_look() -> None:
        context = driver.context()
        is_whole = planner.is_whole(context, *trunks.of(tip.checkout.top, tip.branch))
        if (
            context.train.cars != state.cars
            or not is_whole
            or any(context.proposals[each].holds for each in by_id)
        ):
            raise Refused(
                "The train or your branch changed just now, so nothing landed.", remedy="Try again."
            )

    merges = [(by_id[car.proposal], car.merged) for car in state.cars]
    notes = move_trunk(operator, tip, merges, last_look, callbacks, _emptying(fam, state))
    summary = f"Landed {count(len(merges), 'change')} on {trunk}, which is now at {short(state.commit)}."
    held = departing.held(driver.context())
    data = {
        "landed": [car.proposal for car in state.cars],
        "commit": state.commit,
        "held": [one.id for one in held],
    }
    return Report(" ".join([summary, *departing.still_held(held), *notes]), data=data)


def _preview(operator: Operator, callbacks: UiCallbacks, news: Sequence[str], answers: Answers) -> Preview:
    shown = departing.of(fam := operator.writable(), answers, news)
    state, tip = shown.context.train, fastforward.tip_of(registry.operator_checkout(fam))
    if tip.branch != state.trunk:
        raise Refused(
            f"The train is for {state.trunk}, and your checkout is on {tip.branch}.",
            remedy=f"Switch to {state.trunk}.",
        )
    top, head = tip.checkout.top, trunk_of(fam).commit
    if head != tip.commit and not git.is_ancestor(top, tip.commit, head):
        raise Refused(
            f"The train is built on the forge's {tip.branch}, which lacks commits of yours.",
            remedy="Pull first.",
        )
    if question := shown.question(partial(_preview, operator, callbacks, news)):
        return question
    paths = {path for one in shown.staying for path in one.revision.paths}
    fastforward.check_room(tip.checkout, paths.intersection(git.changed_paths(top, tip.commit, state.commit)))
    size, pull = count(len(shown.staying), "change"), pulls.read(fam)
    along = " It also gets what has been merged on the forge." * (head != tip.commit)
    is_pushed = pull.is_open and any((one.id, one.commit) in pull.changes for one in shown.staying)
    twice = f"Pull request #{pull.number} has this work too, and stays open. Merging that would land it."
    return Preview(
        f"Land {size}?",
        "Land",
        (
            f"Moves {tip.branch} in {from_home(top)} forward by {size}, one commit each:",
            *shown.lines(),
            *filter(None, [along.strip()]),
        ),
        partial(_land, operator, shown, callbacks),
        (*news, *[twice] * is_pushed, *shown.warnings()),
        forecast.stat(tip.checkout, state, shown.staying),
        is_slow=bool(shown.uncompared) or not shown.is_tested,
    )


def land(operator: Operator, callbacks: UiCallbacks = NO_UI, *news: str) -> Preview:
    return _preview(operator, callbacks, news, {})
