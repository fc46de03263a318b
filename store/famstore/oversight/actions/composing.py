"""The operator's own words: who a message about a row goes to, how it starts, and the receipt for it."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from famstore import sessions
from famstore.contracts import book
from famstore.errors import Refused
from famstore.fam import names
from famstore.fam.handles import Fam, Operator
from famstore.fam.records import SUMMARY_KEYS
from famstore.mail import addressing, delivery, message, sending
from famstore.oversight.actions import snoozing
from famstore.oversight.actions.outcomes import Report
from famstore.oversight.findings.finding import Finding, others
from famstore.oversight.findings.items import Target, record_of, type_of
from famstore.oversight.reports import states
from famstore.plans import record
from famstore.tasks import queue
from famstore.tasks.task import Task
from famstore.text import count, headline, listed, short


class Draft(Struct, frozen=True):
    to: str = ""
    text: str = ""
    answers: tuple[message.Message, ...] = ()
    settles: tuple[Finding, ...] = ()
    """Findings for which telling the agents is the whole fix."""


def addresses(fam: Fam) -> list[str]:
    return [*fam.agents(), *(f"@{name}" for name in ("all", *addressing.group_names(fam)))]


def _opening(finding: Finding) -> str:
    if opening := type_of(target := finding.targets[0]).opening:
        return opening(target)
    about = getattr(target, "summary", "")
    return f"About “{about}” ({finding.title.lower()}): " if about else ""


def draft_for(findings: Sequence[Finding], targets: Sequence[Target]) -> Draft:
    people = others((name for target in targets for name in type_of(target).concerns(target)), names.OPERATOR)
    answers = tuple(target for target in targets if isinstance(target, message.Message))
    return Draft(
        ",".join(people),
        _opening(findings[0]) if len(findings) == 1 else "",
        answers if len(answers) == 1 or all(one.mailbox == names.OPERATOR for one in answers) else (),
        tuple(finding for finding in findings if finding.is_a_prod),
    )


def _not_empty(text: str) -> str:
    if not text.strip():
        raise Refused("The text is empty.", remedy="Say something in it.")
    return text


def send(operator: Operator, draft: Draft, to: str, text: str) -> Report:
    """A reply goes in the thread, and acks the operator's own copy of what it answers."""
    fam, answered = operator.fam, draft.answers[-1].id if draft.answers else None
    sent = sending.send(operator, to.replace(" ", ","), {"text": _not_empty(text)}, in_reply_to=answered)
    with delivery.mailbox_lock(fam, names.OPERATOR):
        for own in (message.current(fam, question, names.OPERATOR) for question in draft.answers):
            if own and own.state != message.CUR and delivery.retire(fam, own, {"answered_by": sent.id}):
                delivery.log(operator, "ack", own)
    readers = sent.recipients + sent.cc
    if told := [
        one for one in draft.settles if {*readers} & {*type_of(one.targets[0]).concerns(one.targets[0])}
    ]:
        snoozing.settle(operator, told)
    return Report(f"Sent {short(sent.id)}. {states.when_read(fam, readers)}")


def forward_draft(fam: Fam, targets: Sequence[Target]) -> tuple[str, str]:
    """The likely recipient, if the mail is in an orphan mailbox, and a line that says what is forwarded."""
    mail = [record_of(target) for target in targets]
    actor, known = mail[0].mailbox, (*fam.agents(), names.OPERATOR)
    what = f"“{mail[0].summary}”" if len(mail) == 1 else count(len(mail), "message")
    return "" if actor in known else names.nearest(actor, known) or "", f"{what}, now in {actor}'s mailbox"


def _terms(fam: Fam, owner: str, after: str, priority: str) -> dict[str, Any]:
    """A task is named by its id, or by its label in the latest plan."""
    if not re.fullmatch(r"[+-]?\d{1,7}|", priority := priority.strip()):
        raise Refused("The priority is not a whole number.", remedy="Higher goes first, and 0 is usual.")
    plan = record.latest(fam)
    labels = {entry.label: entry.id for entry in plan.entries[: plan.current]} if plan else {}
    ids = [labels.get(word, word) for word in after.replace(",", " ").split()]
    return {"suggested_owner": owner.strip().removeprefix("@"), "after": ids, "priority": int(priority or 0)}


def post_task(operator: Operator, owner: str, after: str, priority: str, text: str) -> Report:
    task = queue.post(operator, {"text": _not_empty(text)}, **_terms(operator.fam, owner, after, priority))
    from famstore.notes import recall

    noted = "".join(
        f" A note says: “{headline(hit.text)}”" for hit in recall.notes_on(operator.fam, task)[:1]
    )
    return Report(
        f"Posted task {short(task.id)}{f' for {task.suggested_owner}' if task.suggested_owner else ''}.{noted}"
    )


def task_values(task: Task) -> tuple[str, str, str, str]:
    """As `edit_task` takes them."""
    text = "\n\n".join(each for key in SUMMARY_KEYS if isinstance(each := task.payload.get(key), str))
    return task.suggested_owner, ", ".join(map(short, task.waits)), str(task.priority or ""), text


def edit_task(operator: Operator, task: Task, owner: str, after: str, priority: str, text: str) -> Report:
    terms = _terms(operator.fam, owner, after, priority)
    was = task_values(task)
    terms["after"] = terms["after"] if after != was[1] else None
    return Report(
        f"Edited “{queue.edit(operator, task.id, None if text == was[3] else text, **terms).summary}”."
    )


def start_discussion(operator: Operator, topic: str, participants: str, text: str) -> Report:
    """The topic gives the session its name, and opens its first entry."""
    if not topic.strip():
        raise Refused("The topic is empty.", remedy="Say what the discussion is about.")
    if not (members := addressing.expand(operator.fam, participants.replace(" ", ","))):
        raise Refused("A discussion needs a participant.", remedy="Name some agents, or @all.")
    stem = "-".join(re.findall(r"[a-z0-9]+", topic.lower()))[:48].rstrip("-") or "discussion"
    taken = {slug.lower() for slug in sessions.session.slugs(operator.fam)}
    slug, number = stem, 1
    while slug in taken:
        number += 1
        slug = f"{stem}-{number}"
    sessions.start(operator, slug, members, f"{topic.strip()}\n\n{text}".strip())
    return Report(f"Started {slug}, and told {listed(members)}.")


def add_entry(operator: Operator, slug: str, text: str) -> Report:
    sessions.append(operator, slug, text)
    return Report(f"Added your entry to {slug}.")


def open_contract(operator: Operator, receiver: str, deadline: str, text: str) -> Report:
    made = book.open_contract(operator, receiver, text, deadline)
    return Report(f"Opened contract {made.label}: {made.receiver} has {made.standing(operator.fam.clock())}.")
