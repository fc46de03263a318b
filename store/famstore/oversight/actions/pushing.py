"""Pushing the train as one pull request, and asking the forge about that."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

from famstore import git
from famstore.checkouts import train
from famstore.errors import Refused
from famstore.execution import NO_UI, UiCallbacks
from famstore.fam.handles import Operator
from famstore.forge import facts, following, issues, publishing, record
from famstore.forge.record import Pull
from famstore.forge.remote import Remote
from famstore.oversight.actions import departing, landing
from famstore.oversight.actions.departing import Answers, Departure
from famstore.oversight.actions.outcomes import Outcome, Preview, Report
from famstore.pipeline import read_context
from famstore.tasks import task
from famstore.text import count, listed, one_line
from famstore.train import forecast, planner
from famstore.train.driver import TrainDriver
from famstore.train.line import trunk_of


def _report(operator: Operator, summary: str) -> Report:
    return Report(summary, data=landing.as_json(operator.fam, train.read(operator.fam)))


def _push(operator: Operator, shown: Departure, base: str, callbacks: UiCallbacks) -> Outcome:
    fam, said = operator.writable(), list[str]()
    news = shown.make_ready(operator, TrainDriver(operator, callbacks, said.append))
    context = read_context(fam)
    is_whole = planner.is_whole(context, context.train.trunk, base)
    if news := news or "The train has changed" * (
        not is_whole or len(context.train.cars) != len(shown.staying)
    ):
        return push(operator, callbacks, f"{news} since the preview, and nothing has been pushed yet.", *said)
    with closing(publishing.connect(fam)) as remote:
        had_one = record.read(fam).is_open
        try:
            pull, is_new = publishing.publish(operator, remote, context)
        except Refused as refusal:
            following.note(fam, "refusal", refusal)
            raise
    size = count(len(shown.staying), "change")
    how = f"Pushed {size} to {pull.name}" if had_one else f"Opened {pull.name} with {size}"
    how = how if is_new else f"Pull request #{pull.number} has the train already"
    return _report(operator, " ".join([f"{how}: {pull.url}", *shown.still_held]))


def _warnings(
    operator: Operator, remote: Remote, shown: Departure, pull: Pull, base: str, fetched: str
) -> Iterator[str]:
    theirs = f"{remote.name}'s {shown.context.train.trunk}"
    if own := publishing.unpublished(remote, base, fetched, pull.head * pull.is_open):
        subjects = listed((f"“{one_line(each, 60)}”" for each in own), 4)
        yield f"It also publishes {count(len(own), 'commit')} of yours that {theirs} lacks: {subjects}."
    if unseen := int(git.run(remote.top, "rev-list", "--count", f"{base}..{fetched}")):
        yield f"It is not tested with {count(unseen, 'commit')} that {theirs} has, unless you pull first."
    for one in publishing.changing_ci(shown.staying, pull):
        yield f"“{one.summary}” changes CI's configuration, which will run with the repo's secrets."
    if lost := [f"“{one.summary}”" for one in publishing.off_the_train(operator.fam, pull, shown.staying)]:
        yield f"This takes {listed(lost)} out of {pull.name}, until that is on the train again."


def _preview(operator: Operator, callbacks: UiCallbacks, news: Sequence[str], answers: Answers) -> Outcome:
    fam = operator.writable()
    with closing(publishing.connect(fam)) as remote:
        before, pull = record.read(fam), publishing.catch_up(operator, remote)
        if pull.is_open and any(
            one.guest for one in publishing.off_the_train(fam, pull, planner.staying(read_context(fam)))
        ):
            TrainDriver(operator, callbacks).tend([each for each, _ in pull.changes])
        if pull.state == facts.MERGED != before.state and not planner.staying(read_context(fam)):
            size = count(len(pull.heads[-1].parts), "change")
            return _report(
                operator,
                f"Pull request #{pull.number} has been merged, so its {size} landed.",
            )
        departing.of(fam, answers, news)
        fetched = publishing.build_on_the_latest(remote, train.read(fam).trunk)
        shown, trunk = departing.of(fam, answers, news), trunk_of(fam)
        if question := shown.question(partial(_preview, operator, callbacks, news)):
            return question
        publishing.check_keeps_guests(fam, pull, shown.staying)
        tasks = (task.find(fam, each) for one in shown.staying for each in one.tasks)
        closes = [f"#{each}" for each in sorted(issues.numbers_of(remote, tasks))]
        warnings = (
            *news,
            *_warnings(operator, remote, shown, pull, trunk.commit, fetched),
            *shown.warnings(),
        )
    size = count(len(shown.staying), "change")
    where = (
        f"Updates {pull.url}"
        if pull.is_open
        else f"Opens a pull request for {trunk.branch} in {remote.address}"
    )
    return Preview(
        f"Push {size} to {pull.name}?" if pull.is_open else f"Open a pull request with {size}?",
        "Push",
        (
            f"{where}, with one commit for each change:",
            *shown.lines(),
            *[f"Merging it closes {listed(closes, 20)}."] * bool(closes),
        ),
        partial(_push, operator, shown, trunk.commit, callbacks),
        warnings,
        forecast.stat(trunk.checkout, shown.context.train, shown.staying),
        is_slow=True,
    )


def push(operator: Operator, callbacks: UiCallbacks = NO_UI, *news: str) -> Outcome:
    return _preview(operator, callbacks, news, {})


def ask_again(operator: Operator) -> Report:
    """Now, and not at the poller's next turn."""
    if not record.read(operator.writable()).is_followed(operator.fam.clock()):
        raise Refused("No pull request is open.", remedy="`famtui train push` opens one.")
    with closing(publishing.connect(operator.fam)) as remote:
        pull = publishing.catch_up(operator, remote)
    return _report(
        operator,
        f"Pull request #{pull.number} is {pull.state or 'not there'}{f': {pull.in_words()}' * pull.is_open}.",
    )
