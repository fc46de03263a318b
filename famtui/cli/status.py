"""`status`: the console's opening screen, for a pipe or an agent."""

from collections.abc import Iterator

from famstore.fam.handles import Fam
from famstore.oversight import story
from famstore.oversight.findings.finding import MARKS, Finding
from famstore.oversight.findings.items import id_of
from famstore.oversight.findings.review import review
from famstore.oversight.reports import states
from famstore.oversight.reports.brief import Brief, Briefer
from famstore.oversight.snapshot.observer import Observer
from famstore.oversight.snapshot.state import Snapshot
from famstore.oversight.snapshot.surveying import survey
from famstore.text import clock_time, count, listed, one_line, short, span
from famtui.cli.commands import Guard, command
from famtui.cli.output import Reply, columns

_MOST_SHOWN = 8


def look(fam: Fam) -> tuple[Observer, Snapshot]:
    observer = Observer(fam)
    return observer, observer.snapshot(survey(fam))


def finding_lines(found: list[Finding], now: float) -> Iterator[str]:
    rows = [
        (
            MARKS[f.severity],
            f.title,
            f.actor,
            short(f.id) * (len(f.id) == 32),
            span(now - f.since) * bool(f.since),
            f.summary,
        )
        for f in found
    ]
    for finding, line in zip(found, columns(rows, "  "), strict=True):
        yield line
        yield from columns([[text] for text in (finding.why, finding.advice) if text], "      ")
        if 1 < len(finding.targets) <= _MOST_SHOWN and len(finding.id) == 32:
            yield "      " + " ".join(short(id_of(target)) for target in finding.targets)
        elif len(finding.targets) > 1 or len(finding.id) != 32:
            yield from columns([["key:", finding.key]], "      ")


def brief_lines(brief: Brief, now: float) -> Iterator[str]:
    since = f"Since {clock_time(brief.since, now)}" if brief.marked else "In the last 24 hours"
    yield f"{since}: {', '.join(brief.counts()) or 'nothing new'}"
    account = brief.account
    if account.ready:
        yield f"  Ready to land: {count(len(account.ready), 'change')}{account.untested}"
        for one in account.said[:_MOST_SHOWN]:
            yield from columns([[one.summary]], "    ")
            yield from columns(([f"{each.mark} {each.text}"] for each in one.evidence), "      ")
    if account.undone:
        first = f", the first {_MOST_SHOWN}" * (account.undone_total > _MOST_SHOWN)
        yield f"  Not done: {account.undone_total:,}{first}"
        yield from columns(
            ((one_line(one.summary, 50), one.why) for one in account.undone[:_MOST_SHOWN]), "    "
        )
    if account.agents:
        yield f"  Cost {brief.spend.cost}{brief.spend.cover}" if brief.spend.runs else "  By agent"
        yield from columns(((one.actor, one.in_words()) for one in account.agents), "    ")
    for title, items in brief.sections().items():
        if items:
            yield f"  {title}" + (f", the last {_MOST_SHOWN}" if len(items) > _MOST_SHOWN else "")
            yield from columns(
                ((clock_time(i.ts, now), i.actor, i.summary) for i in items[-_MOST_SHOWN:]), "    "
            )


def _loops(snapshot: Snapshot) -> list[dict[str, str]]:
    return [
        {
            "actor": loop.actor,
            "state": loop.in_words(snapshot.taken_at),
            "reason": loop.status.reason,
            "remedy": loop.status.remedy,
        }
        for mailbox in snapshot.agents
        if (loop := mailbox.loop)
    ]


def _totals(snapshot: Snapshot) -> dict[str, int]:
    return {
        "unread": sum(len(mailbox.unread) for mailbox in snapshot.mailboxes),
        "reserved": len(snapshot.reservations),
        "open_tasks": len(snapshot.open_tasks),
        "leases": len(snapshot.leases),
        "sessions": len(snapshot.sessions),
    }


@command(Guard.READ, "status --json")
def status(fam: Fam) -> Reply:
    """Show what happened, and what needs the operator. It changes nothing."""
    observer, snapshot = look(fam)
    now, totals, brief = snapshot.taken_at, _totals(snapshot), Briefer(observer.history).brief(snapshot)
    found, snoozed = review(snapshot, now)
    told = story.of(snapshot, found, brief.since)
    agents = {mailbox.actor: states.of(snapshot, mailbox, now) for mailbox in snapshot.agents}

    def text() -> Iterator[str]:
        yield f"{snapshot.name}  {fam.root}"
        yield from filter(None, [told.sentence])
        tasks = f"{count(totals['open_tasks'], 'open task')}, {count(totals['leases'], 'lease')}"
        mail = f"{totals['unread']:,} unread, {totals['reserved']:,} reserved"
        yield f"{mail}, {tasks}, {count(totals['sessions'], 'open session')}"
        if (progress := snapshot.board.progress) and (not told.shares or progress.added or progress.added_by):
            yield f"{progress.in_words()} ({progress.file})"
        if snapshot.pull.is_open:
            yield snapshot.pull.told(now)
        if snapshot.read_only:
            yield snapshot.read_only
        yield ""
        if told.causes:
            yield told.why_not_done
            rows = (
                (each.subject, each.words, f"holds up {listed(each.holds_up)}" * bool(each.holds_up))
                for each in told.causes
            )
            yield from (*columns(rows, "  "), "")
        yield from brief_lines(brief, now)
        if any(state.word != states.NOT_STARTED or state.detail for state in agents.values()):
            yield "\nAgents"
            yield from columns(
                ((actor, state.word, state.in_words(now)) for actor, state in agents.items()), "  "
            )
        yield f"\nNeeds you ({len(found)})" if found else "\nNothing needs you."
        yield from finding_lines(found, now)
        if snoozed:
            yield f"{len(snoozed)} snoozed."

    data = {
        "root": str(fam.root),
        "name": snapshot.name,
        "read_only": snapshot.read_only or None,
        "totals": totals,
        "sentence": told.sentence or None,
        "causes": [
            {
                "task": each.standing.task.id,
                "subject": each.subject,
                "why": each.words,
                "holds_up": each.holds_up,
            }
            for each in told.causes
        ],
        "plan": snapshot.board.progress,
        "pull_request": snapshot.pull.as_json(),
        "brief": brief,
        "loops": _loops(snapshot),
        "agents": [
            {"actor": a, "state": s.word, "detail": s.detail, "since": s.since or None}
            for a, s in agents.items()
        ],
        "findings": [finding.as_json() for finding in found],
        "snoozed": [finding.as_json() for finding in snoozed],
    }
    return Reply(data, text)
