"""What has happened to the pull request that no agent can see to."""

from collections.abc import Iterator

from famstore.forge import facts
from famstore.forge.record import Pull
from famstore.oversight.findings.finding import QUESTION, URGENT, WARNING, Finding, is_dismissed
from famstore.oversight.findings.items import DISMISS, PUSH, RELEASE
from famstore.oversight.snapshot.state import ForgeMatter, Snapshot
from famstore.text import count, listed, one_line
from famstore.train import planner


def _row(
    matter: ForgeMatter, title: str, severity: str, since: float, why: str, *fixes: str, cause: str = ""
) -> Finding:
    return Finding(
        kind=matter.kind,
        cause=cause or "pull",
        title=title,
        severity=severity,
        actor="",
        summary=matter.summary,
        since=since,
        why=why,
        fixes=(*fixes, DISMISS),
        targets=(matter,),
        is_fault=False,
    )


def _troubles(snapshot: Snapshot, pull: Pull, now: float) -> Iterator[Finding]:
    """One failed request is no outage, and a short wait for the rate limit is none."""
    is_still_there = pull.refusal and any(car.boarded_at <= pull.refusal.at for car in snapshot.train.cars)
    for trouble, kind, title, fix, then in (
        (
            pull.is_followed(now) and pull.trouble,
            "forge_failing",
            "Forge failing",
            RELEASE,
            f"Until that is mended, famtui hears nothing of {pull.name}.",
        ),
        (
            is_still_there and pull.refusal,
            "push_refused",
            "Not pushed",
            PUSH,
            "The train is kept as it is.",
        ),
    ):
        if not trouble:
            continue
        is_long = trouble.not_before - trouble.since > snapshot.settings.thresholds.failing_after
        if fix == PUSH or not trouble.may_pass or is_long or (trouble.tries > 1 and not trouble.not_before):
            matter = ForgeMatter(kind, str(trouble.since), one_line(trouble.problem))
            yield _row(
                matter,
                title,
                WARNING if trouble.may_pass else URGENT,
                trouble.since,
                f"{trouble.problem.strip()} {then}",
                fix,
            )


def _failing_checks(snapshot: Snapshot, pull: Pull, now: float) -> Iterator[Finding]:
    """While the train differs from what failed, a mended one is on its way, or some other row says why not."""
    aboard = planner.staying(snapshot.context(now)) if pull.blamed else ()
    is_unchanged = pull.changes == {(one.id, one.commit) for one in aboard}
    failing = [each for each in pull.failing if each.name not in pull.blamed or is_unchanged]
    if pull.is_open and failing:
        names = listed(one_line(each.name, 60) for each in failing)
        said = "\n".join(f"{each.name}: {each.summary} {each.url}" for each in failing)
        why = (
            "The author that it went to has changed nothing."
            if all(each.name in pull.blamed for each in failing)
            else "famtui can't tell which change is at fault, if any is."
        )
        matter = ForgeMatter("ci_failing", f"{pull.head} {names}", f"{names}, on {pull.name}", said)
        advice = "Run it again on the forge, or send a change back or leave it out, from Changes."
        yield _row(
            matter,
            "CI fails",
            WARNING,
            pull.changed_at,
            f"CI failed on {pull.url}: {one_line(said, 400).rstrip('.')}. {why} {advice}",
        )


def _all(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    pull = snapshot.pull
    yield from _troubles(snapshot, pull, now)
    yield from _failing_checks(snapshot, pull, now)
    for each in pull.remarks:
        who, where = one_line(each.author, 60), f" on {one_line(each.where)}" * bool(each.where)
        matter = ForgeMatter("pull_comment", f"{each.url} {each.key}", f"{who}: {each.summary}", each.text)
        cause = (
            "The forge won't say whether they can write"
            if each.is_unsure
            else "It is about no one agent's change"
        )
        why = f"{who} commented{where} in {each.url}. {cause}, so no agent was told."
        yield _row(matter, "Comment", QUESTION, each.ts, why, cause=each.key.replace(" ", "-"))
    if snapshot.lost_in_pull:
        names = listed(f"“{one.summary}”" for one in snapshot.lost_in_pull)
        matter = ForgeMatter("pull_outdated", f"{pull.head} {names}", f"#{pull.number} still has {names}")
        has_others = bool(planner.unheld(snapshot.context(now)))
        advice = "Push again." if has_others else "Close it there."
        why = f"Merging {pull.url} would land what you have left out. {advice}"
        since = snapshot.lost_in_pull[0].history[-1].ts
        yield _row(matter, "Out of date", WARNING, since, why, *[PUSH] * has_others)
    unlanded = [one for one in snapshot.proposals if (one.id, one.commit) in pull.changes]
    if pull.state == facts.CLOSED and unlanded:
        size = count(len(unlanded), "change")
        matter = ForgeMatter(
            "pull_closed",
            f"{pull.number} {pull.changed_at}",
            f"#{pull.number} was closed, and {size} did not land",
        )
        why = f"{pull.url} was closed without a merge. The work is kept, and pushing again opens a new one."
        yield _row(matter, "Pull request closed", WARNING, pull.changed_at, why, PUSH)


def pull_request(snapshot: Snapshot, now: float) -> Iterator[Finding]:
    return (each for each in _all(snapshot, now) if not is_dismissed(snapshot, each.targets[0]))
