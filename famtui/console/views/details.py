"""The detail pane. A finding or an event wraps the detail of its item, which that item's view declares."""

from famstore.checkouts.train import Train
from famstore.errors import Refused
from famstore.fam.journal import Event
from famstore.loops.status import LoopView
from famstore.oversight.findings import lookup
from famstore.oversight.findings.finding import Finding
from famstore.oversight.reports import timeline
from famstore.permissions.requests import Request
from famstore.sessions.session import Session
from famstore.text import local
from famtui.console.content import GAP, Detail, Part, line, text_parts
from famtui.console.tones import DIM
from famtui.console.views import log
from famtui.console.views.catalogue import VIEWS
from famtui.console.views.parts import history_parts, listed_items
from famtui.console.views.view import Scene


def _event_detail(event: Event, scene: Scene) -> Detail:
    what = f"{event.actor or 'Someone'} {timeline.past_tense(event.action)} {event.kind}".strip()
    lead: Part = (line(what, (f"  {local(event.ts)}", DIM)), GAP)
    try:
        item = lookup.resolve(scene.fam, event.kind, event.id, event.whose)
    except Refused:
        return Detail(event.action.capitalize(), [lead, *text_parts(event.summary)])
    if isinstance(item, Session):
        earlier = (n for n, entry in enumerate(item.items, 1) if getattr(entry, "ts", 0) <= event.ts)
        number = max(earlier, default=0) if event.action == "append" else 0
        return Detail(item.slug, [lead[:1], log.Log(item, scene.now)[number]])
    inner = detail(item, scene)
    return Detail(inner.title, [lead, *inner.parts])


def _finding_detail(finding: Finding, scene: Scene) -> Detail:
    why: Part = (line(finding.why), *([line((finding.advice, DIM))] if finding.advice else []))
    first = finding.targets[0]
    if len(finding.targets) > 1 and not isinstance(
        first, LoopView | Request | Train
    ):  # these share a row when they say the same
        return Detail(finding.summary, [why, *listed_items(finding.targets), *history_parts(first, scene)])
    if type(first) in _EXPLAINED:
        inner = _EXPLAINED[type(first)](first, scene, why)
        return Detail(inner.title or finding.title, inner.parts)
    inner = detail(first, scene)
    return Detail(inner.title or finding.title, [(*why, GAP), *inner.parts])


_EXPLAINED = {kind: show for view in VIEWS.values() for kind, show in (view.explained or {}).items()}
_DETAILS = {kind: show for view in VIEWS.values() for kind, show in view.details.items()}
_DETAILS |= {Event: _event_detail, Finding: _finding_detail}


def detail(item: object, scene: Scene) -> Detail:
    return _DETAILS[type(item)](item, scene) if type(item) in _DETAILS else Detail()
