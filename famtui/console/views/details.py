"""The detail pane. A finding or an event wraps the detail of its item, which that item's view declares."""

from famstore.contracts.contract import Problem
from famstore.errors import Refused
from famstore.fam.journal import Event
from famstore.mail.holds import Reservation
from famstore.mail.message import Message
from famstore.oversight.actions import closing
from famstore.oversight.findings import lookup
from famstore.oversight.findings.finding import Finding
from famstore.oversight.findings.items import id_of, type_of
from famstore.oversight.reports import timeline
from famstore.oversight.snapshot.state import Damage, Mailbox, Overlap, SecondRoot, Stranded
from famstore.sessions.session import Session
from famstore.tasks.task import Task
from famstore.text import from_home, local
from famstore.waking.permissions import Request
from famstore.waking.status import LoopView
from famtui.console.content import GAP, Detail, Part, fact, line, text_parts
from famtui.console.tones import DIM, WARN
from famtui.console.views import log, team
from famtui.console.views.catalogue import VIEWS
from famtui.console.views.leases import task_detail
from famtui.console.views.mail import message_detail
from famtui.console.views.parts import MOST_LISTED, listed_items, timeline_parts
from famtui.console.views.view import Scene


def _event_detail(event: Event, scene: Scene) -> Detail:
    what = f"{event.actor or 'Someone'} {timeline.past_tense(event.action)} {event.kind}".strip()
    lead: Part = (line(what, (f"  {local(event.ts)}", DIM)), GAP)
    try:
        item = lookup.resolve(scene.fam, event.kind, event.id, event.whose)
    except Refused:
        return Detail(event.action.capitalize(), [lead, *text_parts(event.summary)])
    if isinstance(item, Session):
        upto = [
            i
            for i, e in enumerate(item.items, 1)
            if getattr(e, "ts", 0) <= event.ts and event.action == "append"
        ]
        return Detail(item.slug, [lead[:1], log.Log(item, scene.now)[upto[-1] if upto else 0]])
    inner = detail(item, scene)
    return Detail(inner.title, [lead, *inner.parts])


def _finding_detail(finding: Finding, scene: Scene) -> Detail:
    why: Part = (line(finding.explanation), *([line((finding.advice, DIM))] if finding.advice else []))
    target = finding.targets[0] if len(finding.targets) == 1 else None
    history = type_of(finding.targets[0]).history(scene.fam, finding.targets[0])
    moments = timeline_parts(history, scene.now) if history else []
    match target:
        case Reservation():
            return message_detail(target.message, scene, why, target.since)
        case Message():
            return message_detail(target, scene, why)
        case Task() | Stranded():
            return task_detail(target.task if isinstance(target, Stranded) else target, scene, why)
        case Session():
            ends = tuple(
                line((f"! {end}", WARN)) for end in closing.loose_ends(target, scene.snapshot.claims)
            )
            last = log.Log(target, scene.now)[-1:] if target.items else []
            return Detail(id_of(target), [why + ends, *last, *moments])
        case SecondRoot():
            return Detail(
                finding.title,
                [(*why, GAP, fact("Root", from_home(target.root))), *listed_items(target.stranded), *moments],
            )
        case Overlap():
            work = (w for w in scene.snapshot.survey.work if w.actor in target.actors)
            changes = [
                (fact(w.actor, c.path, (f"  {c.how}", DIM)),)
                for w in work
                for c in w.changes
                if {*c.names} & {*target.paths}
            ]
            return Detail(finding.title, [(*why, GAP), *changes[: 2 * MOST_LISTED]])
        case _ if type(target) in _DETAILS and not isinstance(target, Damage | Mailbox | Problem):
            inner = detail(target, scene)
            return Detail(inner.title, [(*why, GAP), *inner.parts])
        case LoopView() | Request():
            return Detail(finding.title, [why, *team.last_run(scene, target.actor)])
        case None if isinstance(first := finding.targets[0], LoopView):
            return Detail(finding.title, [why, *team.last_run(scene, first.actor)])
        case None:
            return Detail(finding.summary, [why, *listed_items(finding.targets), *moments])
        case _:
            return Detail(finding.title, [why, *moments])


_DETAILS = {kind: show for view in VIEWS.values() for kind, show in view.details.items()}
_DETAILS |= {Event: _event_detail, Finding: _finding_detail}


def detail(item: object, scene: Scene) -> Detail:
    return _DETAILS[type(item)](item, scene) if type(item) in _DETAILS else Detail()
