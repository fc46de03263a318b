"""What a good lead would tell an author and a reviewer. It is made from the store when it is needed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from famstore import git
from famstore.checks import commits
from famstore.disk import codec
from famstore.errors import Refused
from famstore.fam import presence, settings
from famstore.fam.handles import Agent, Fam
from famstore.fam.records import prose
from famstore.loops.assignments import Assignment
from famstore.loops.launch import Brief
from famstore.mail import answers
from famstore.notes import recall
from famstore.pipeline import Change, Pipeline, change_of
from famstore.pipeline.blockers import said_on_the_forge
from famstore.plans import record
from famstore.proposals.fold import Event, Proposal
from famstore.tasks import questions, queue
from famstore.tasks.task import DONE, OPEN, Task, find
from famstore.text import listed, one_line, quote, short

_MOST, _MOST_EARLIER = 12_000, 8
_NO_CORNERS = (
    "Don't skip, delete or loosen a test to get a pass: famtui runs the old tests on your code, and holds a change "
    "that turns one off. Leave no stub and no secret."
)
_LOOK_FOR = (
    "1. Does it do all that the task asks, within the plan's rules, and nothing else?",
    "2. Would its tests fail if the code were wrong? Look for stubs, and for code that fits only the tests.",
    "3. Does the task call for each change to an old test, and for all else that famtui has observed?",
    "4. Errors, edge cases and security. Where you doubt it, try it.",
)


def _part(title: str, text: str, most: int, rest: str = "") -> list[str]:
    cut = [f"That is cut short. {rest}"] * (0 < most < len(text))
    return ["", f"## {title}", quote(text[: most or None]), *cut] if text.strip() else []


def _whole_text(task: Task) -> str:
    texts = prose(task.payload)
    shown = {*texts, "plan", "suggested_owner"}
    rest = {key: value for key, value in task.payload.items() if key not in shown}
    return "\n\n".join([*texts.values(), *([codec.encode(rest).decode()] if rest else [])])


def _earlier(fam: Fam, task: Task) -> Iterator[str]:
    for each in Pipeline(fam).tasks(task.waits[-_MOST_EARLIER:]):
        yield f"Task {each.task.name} ({each.stage}): {each.task.summary}"
        if each.change:
            one = each.change.proposal
            yield f"  “{one.summary}” changed {one_line(listed(one.revision.paths, 8), 400)}."
        if settled := answers.in_words(fam, each.task.id):
            yield f"  {one_line(settled, 800)}"
        if said := each.task.result:
            words = said.get("text") if isinstance(said, dict) else said
            yield f"  {each.task.owner} said: {one_line(str(words or said), 400)}"
    if (more := len(task.waits) - _MOST_EARLIER) > 0:
        yield f"And {more:,} more."


def of_task(fam: Fam, task: Task, most: int = _MOST) -> list[str]:
    """The task, its plan's goal and rules, and what its prerequisites did. With `most` at 0, nothing is cut."""
    rest, plan = f"`famtui task show {short(task.id)}` has all of it.", record.of_task(fam, task)
    where = task.payload.get("plan")
    text = _whole_text(task) + f"\n\n(From {where})" * isinstance(where, str)
    lines = _part(f"The task, {short(task.id)}", text, most, rest)
    lines += _part(
        "Its plan, whose goal and rules hold for every task", plan.context if plan else "", most, rest
    )
    noted = (f"{hit.actor}: {one_line(hit.text, 1000)}" for hit in recall.notes_on(fam, task))
    lines += _part("The fam's notes that bear on it", "\n".join(noted), most, rest)
    lines += _part("What it builds on", "\n".join(_earlier(fam, task)), most, rest)
    if task.abandoned_by and task.status != DONE:
        lines += _part(
            "An earlier try",
            f"{task.abandoned_by} abandoned it: {task.abandoned_reason or 'no reason given'}",
            most,
            rest,
        )
    lines += _part(
        "Questions about it, and the operator's answers", answers.in_words(fam, task.id), most, rest
    )
    if (held := questions.as_kept(fam, task)).question and not held.is_answered:
        lines += _part("Its open question", held.question, most)
    return lines


def of_tasks(fam: Fam, proposal: Proposal, most: int = _MOST) -> list[str]:
    lines: list[str] = []
    for task_id in proposal.tasks[:3]:
        with suppress(Refused):
            lines += of_task(fam, find(fam, task_id), most)
    return lines


def how_to_test(fam: Fam, *profiles: str) -> str:
    chosen = settings.load(fam)
    with suppress(Refused):
        if commands := chosen.checks("default", *profiles):
            setup = f" (Outside a loop, a new checkout first needs `{chosen.worktrees.setup}`.)"
            checks = listed((f"`{one_line(each, 500)}`" for each in commands), 20)
            return f"The checks are {checks}.{setup * bool(chosen.worktrees.setup.strip())}"
    return "No checks are set, so nothing tests the work but those who try it."


def _may_ask(task_ids: Sequence[str]) -> str:
    how = f'famtui task ask {short(task_ids[0])} "…"' if task_ids else 'famtui send operator "…"'
    return (
        f"If the task is unclear or wrong, or a test is, say so with `{how}`, and stop. That is good work, and "
        "counts against nobody. The operator's answer wakes you."
    )


def _for_a_task(fam: Fam, task: Task) -> list[str]:
    name = short(task.id)
    steps = [
        *[f"Run `famtui task claim {name}`. Your loop renews the lease."] * (task.status == OPEN),
        "Read the repo's own instructions and the code nearby. Do all of the task, and nothing else.",
        f"Add a test that fails without your change, where one can, and run the checks. {how_to_test(fam)}",
        "Commit, with a message that says what and why, and run `famtui proposal submit HEAD`. "
        "It cannot land until it is reviewed. See to what it marks with `!`, or says holds it.",
        f'Run `famtui task complete {name} "…"`, with anything unfinished or doubtful, and stop. The reviewer and '
        "the operator read that.",
    ]
    numbered = [f"{number}. {step}" for number, step in enumerate(steps, 1)]
    return [
        "",
        "## How to do it",
        *numbered,
        _NO_CORNERS,
        _may_ask([task.id]),
        "You keep the task meanwhile.",
    ]


def _critiques(proposal: Proposal) -> str:
    said = (each.event for each in proposal.critiques[-20:] if not each.retracted)
    return "\n".join(
        f"{e.actor}, {e.severity}, at {e.where} of {short(e.commit)}: {e.text}"
        for e in said
        if e.actor != proposal.author
    )


def _from_the_forge(proposal: Proposal, said: Sequence[Event]) -> list[str]:
    texts = (f"{said_on_the_forge(e)}{f' (`{e.cited}`)' * bool(e.cited)}:\n{e.text}" for e in said[-20:])
    rest = f"`famtui proposal show {short(proposal.id)}` has all of it."
    return _part("What was said on the pull request", "\n\n".join(texts), _MOST, rest)


def _evidence(change: Change) -> list[str]:
    own = (each for each in change.evidence if each.kind not in ("note", "caveat", "reason"))
    said = (f"{'Holds it: ' * each.holds}{each.text}" for each in own)
    return _part("What famtui has observed", "\n".join(said), _MOST)


def _for_a_revision(fam: Fam, change: Change) -> list[str]:
    one, name = change.proposal, short(change.proposal.id)
    lines = _part("Why it is back", change.fault.words if change.fault else "", _MOST)
    lines += _part("Critiques", _critiques(one), _MOST, f"`famtui proposal show {name}` has them all.")
    lines += [*_from_the_forge(one, one.feedback), *_evidence(change), "", "## How to do it"]
    if one.feedback:
        lines += [
            f'If that calls for no change, answer it and stop: `famtui proposal explain {name} "…"`. Your answer '
            "goes in the pull request's description."
        ]
    lines += [f"Mend the cause, and run the checks. {how_to_test(fam, one.submitted.profile)}"]
    lines += [f"Commit, run `famtui proposal revise {name} HEAD`, and stop. {_NO_CORNERS}"]
    if one.holds and not one.reason:
        lines += [
            f"If the task calls for what holds it, change nothing, and say why: `famtui proposal explain {name} "
            '"…"`. A reviewer weighs that, and the operator decides. It comes back to you only this once.'
        ]
    return [*lines, _may_ask(one.tasks)]


def authors_words(fam: Fam, proposal: Proposal) -> list[str]:
    """Its title and note, and its commits' messages where they say more."""
    said = [proposal.title]
    with suppress(Refused):
        listing = ("log", "-z", "--reverse", "--max-count=20", "--format=%B", proposal.commit)
        said += git.fields(commits.home(fam), *listing, f"^{proposal.revision.base}", "--")
    said += [*proposal.notes, *([f"My reason: {proposal.reason.text}"] if proposal.reason else [])]
    return _part(
        f"What its author, {proposal.author}, says", "\n\n".join(dict.fromkeys(map(str.strip, said))), _MOST
    )


def _for_a_review(fam: Fam, change: Change, reviewer: str) -> list[str]:
    one, name, commit = change.proposal, short(change.proposal.id), change.proposal.commit[:12]
    lines = [*authors_words(fam, one), *_evidence(change)]
    lines += _part("Critiques so far", _critiques(one), _MOST, f"`famtui proposal show {name}` has them all.")
    lines += _from_the_forge(one, [e for e in one.history if e.guest and e is not one.submitted])
    checks = (
        f"The train runs them. Before your verdict, `famtui proposal show {name}` may have more evidence."
        if change.context.is_tended
        else f"`famtui proposal evaluate {name}` runs them, and compares its tests with the old ones."
    )
    lines += ["", "## How to review it", f"Read `git diff {one.revision.base[:12]} {commit}`. Edit nothing."]
    lines += [f"{how_to_test(fam, one.submitted.profile)} {checks}", *_LOOK_FOR]
    if one.holds:
        lines += [
            "It is held. Your approval says that its author's reason is sound, so check that against the task."
        ]
    if reviewer in one.approvals:
        lines += ["You have approved it already. If that still stands, only stop."]
    return [
        *lines,
        f"If you would merge it, run `famtui proposal approve {name} --commit {commit}`. Otherwise, for each "
        f'fault, run `famtui proposal critique {name} "what is wrong, and what would mend it" --at FILE:LINE '
        "--severity blocking`. For a matter of taste, use `--severity minor`, and approve. Then stop.",
        _may_ask(one.tasks),
    ]


def on_claiming(agent: Agent, task: Task) -> list[str]:
    """Nothing, for a task that a loop has briefed it on."""
    if task.id in queue.offered_ids(agent) and presence.is_seated(agent.fam, agent.name, "loop"):
        return []
    return [*of_task(agent.fam, task), "", how_to_test(agent.fam), _NO_CORNERS, _may_ask([task.id])]


def topic_of(task: Task) -> str:
    return f"task {task.id} {task.retried_at}"


def of(agent: Agent, work: Assignment) -> Brief:
    fam = agent.fam
    if work.task:
        steps = [] if work.task.status == DONE else _for_a_task(fam, work.task)
        return Brief(topic_of(work.task), "\n".join(of_task(fam, work.task)), "\n".join(steps))
    assert work.proposal
    change, background = change_of(fam, one := work.proposal), "\n".join(of_tasks(fam, work.proposal))
    if work.is_a_review:
        return Brief(
            f"review {one.id} {one.commit}", background, "\n".join(_for_a_review(fam, change, agent.name))
        )
    topic = f"change {one.id}"
    with suppress(Refused, IndexError):
        topic = topic_of(find(fam, one.tasks[0]))
    return Brief(topic, background, "\n".join(_for_a_revision(fam, change)))
