"""Running the train, and landing it. The operator's branch moves only to a commit that has been tested."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from famstore import git
from famstore.checkouts import fastforward, sideclone, train
from famstore.disk.codec import Json
from famstore.errors import Refused
from famstore.evidence.observation import in_words
from famstore.execution import NO_UI, UiCallbacks
from famstore.fam import registry, settings
from famstore.fam.handles import Fam, Operator
from famstore.oversight import handled
from famstore.oversight.actions import holding
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.pipeline import Change, GateContext, changes, evidence, landed, read_context, returns, steps
from famstore.proposals import logs
from famstore.proposals.fold import MERGED, Proposal
from famstore.text import count, from_home, listed, short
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
        f"“{one.summary}” is held. {in_words(one.holds)}" for one in _held(driver.context()) if only is None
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


def _concerns(staying: Iterable[Proposal], context: GateContext) -> Iterator[tuple[str, str, str]]:
    return (
        (one.id, each.kind, each.text) for one in staying for each in changes.judge(one, context).concerns
    )


def _land(
    operator: Operator,
    shown: GateContext,
    seen: Sequence[Proposal],
    left: Sequence[Proposal],
    callbacks: UiCallbacks,
) -> Outcome:
    """`left` are the held changes that are to come off first. Any among `seen` has had a yes."""
    fam, trunk, said = operator.writable(), shown.train.trunk, list[str]()
    for one in left:
        holding.leave_out(operator, one)
    for one in (one for one in seen if one.holds):
        holding.let_through(operator, one)
    (driver := TrainDriver(operator, callbacks, said.append)).tend_and_compare([one.id for one in seen])
    state, now = train.read(fam), [logs.find(fam, one.id) for one in seen]
    if all(one.state == MERGED for one in now):
        return Report(f"{trunk} already has all of it.", data={"landed": [], "commit": state.base})
    is_changed = {(car.proposal, car.commit) for car in state.cars} != {(one.id, one.commit) for one in seen}
    known = {each for each in _concerns(seen, shown) if each[1] != "pending"}
    if is_changed or any(one.holds for one in now) or not known.issuperset(_concerns(now, driver.context())):
        news = "The train has changed" if is_changed else "famtui has observed more"
        return land(operator, callbacks, f"{news} since the preview, and nothing has landed yet.", *said)
    tip, by_id = fastforward.tip_of(registry.operator_checkout(fam)), {one.id: one for one in now}

    def last_look() -> None:
        context = driver.context()
        is_whole = context.train.cars == state.cars and planner.is_whole(context, tip.branch, tip.commit)
        if not is_whole or any(context.proposals[each].holds for each in by_id):
            raise Refused(
                "The train or your branch changed just now, so nothing landed.", remedy="Try again."
            )

    merges = [(by_id[car.proposal], car.merged) for car in state.cars]
    notes = move_trunk(operator, tip, merges, last_look, callbacks, _emptying(fam, state))
    summary = f"Landed {count(len(merges), 'change')} on {trunk}, which is now at {short(state.commit)}."
    held = _held(driver.context())
    data = {
        "landed": [car.proposal for car in state.cars],
        "commit": state.commit,
        "held": [one.id for one in held],
    }
    return Report(" ".join([summary, *_still_held(held), *notes]), data=data)


def _held(context: GateContext) -> list[Proposal]:
    return [each.proposal for each in changes.judge_open(context) if each.proposal.holds]


def _still_held(held: Sequence[Proposal]) -> list[str]:
    return [f"Held, and left out: {listed(f'“{one.summary}”' for one in held)}."] * bool(held)


def _listing(judged: Sequence[Change]) -> Iterator[str]:
    for change in judged:
        yield f"  {change.proposal.author}: {change.proposal.numbered}"
        yield from (f"      {each.mark} {each.text}" for each in change.evidence if not each.is_a_concern)


def _preview(
    operator: Operator, callbacks: UiCallbacks, news: Sequence[str], answers: Mapping[holding.Question, bool]
) -> Preview:
    """`answers` says which held changes the operator has chosen to let land, and which to leave out."""
    fam = operator.writable()
    state, aboard = (context := read_context(fam)).train, planner.staying(context)
    left = [one for one in aboard if answers.get(holding.question(one)) is False]
    staying, still_held = (
        planner.without(aboard, left, context),
        _still_held([one for one in _held(context) if not answers.get(holding.question(one))]),
    )
    if not staying:
        held = [f"At its last try: {state.problem}"] * bool(state.problem)
        opening = "Nothing else can land." if aboard else "Nothing is on the train."
        remedy = "" if still_held else "`famtui train run` tends it."
        raise Refused(" ".join([opening, *news[1:], *held, *still_held]), remedy=remedy)
    tip = fastforward.tip_of(registry.operator_checkout(fam))
    if tip.branch != state.trunk:
        raise Refused(
            f"The train is for {state.trunk}, and your checkout is on {tip.branch}.",
            remedy=f"Switch to {state.trunk}.",
        )
    for one in (one for one in staying if one.holds and holding.question(one) not in answers):
        again = partial(_preview, operator, callbacks, news)
        return holding.ask(
            one, *(partial(again, {**answers, holding.question(one): each}) for each in (True, False))
        )
    top, commands = tip.checkout.top, planner.commands_for(context.settings, staying)
    is_tested = planner.is_whole(context, tip.branch, tip.commit) and not left
    paths = {path for one in staying for path in one.revision.paths}
    fastforward.check_room(tip.checkout, paths.intersection(git.changed_paths(top, tip.commit, state.commit)))
    judged, size = [changes.judge(one, context) for one in staying], count(len(staying), "change")
    lines = [f"Moves {tip.branch} in {from_home(top)} forward by {size}, one commit each:", *_listing(judged)]
    if left:
        lines.append("Without what is held, it is built and checked again first:")
    elif not is_tested:
        lines.append(
            f"{tip.branch}, a change or the settings have changed, so it is built and checked again first:"
        )
    elif commands:
        lines.append(f"Together, as commit {short(state.commit)}, they pass:")
    lines += (f"  $ {command}" for command in commands)
    if due := sum(evidence.is_due(one, context) for one in staying):
        lines.append(
            f"First, the tests of {count(due, 'change')} are compared. You are shown any doubt that this raises."
        )
    lines += still_held
    if above := [f"“{one.summary}”" for one in aboard if one not in (*staying, *left)]:
        lines.append(f"What needs that waits for it: {listed(above)}.")
    concerns = (
        f"“{each.proposal.summary}”: {in_words(found)}" for each in judged if (found := each.concerns)
    )
    return Preview(
        f"Land {size}?",
        "Land",
        tuple(lines),
        partial(_land, operator, context, staying, left, callbacks),
        (*news, *[changes.NO_CHECKS] * (not commands), *concerns),
        forecast.stat(tip.checkout, state, staying),
        is_slow=bool(due) or not is_tested,
    )


def land(operator: Operator, callbacks: UiCallbacks = NO_UI, *news: str) -> Preview:
    return _preview(operator, callbacks, news, {})
