"""The operator's actions on findings, mail and tasks. Each is the twin of a key in the console."""

import click

from famstore.errors import NotFound
from famstore.fam.handles import Fam, Operator
from famstore.fam.names import suggestion
from famstore.oversight.actions import agents, dismissing, forwarding, releasing, snoozing, taking
from famstore.oversight.actions import undo as undoing
from famstore.oversight.findings.finding import Finding
from famstore.oversight.findings.items import Target, id_of
from famstore.oversight.findings.review import review
from famstore.oversight.reports.brief import Briefer
from famtui.cli import completing
from famtui.cli.commands import Guard, carried_out, command, yes_option
from famtui.cli.output import Reply
from famtui.cli.status import brief_lines, look

_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)


def _findings(fam: Fam) -> dict[str, Finding]:
    snapshot = look(fam)[1]
    return {finding.key: finding for group in review(snapshot, snapshot.taken_at) for finding in group}


def _targets(fam: Fam, reference: str) -> list[Target]:
    """What an id names; or a finding's key; or a damaged file, a stranded task or a second root."""
    try:
        return [taking.locate(fam, reference)]
    except NotFound:
        found = _findings(fam)
        if reference in found:
            return list(found[reference].targets)
        named = {id_of(t): t for f in found.values() for t in f.targets if id_of(t).startswith(reference)}
        if reference in named or (len(named) == 1 and len(reference) >= 8):
            return [named.get(reference) or named.popitem()[1]]
        raise


def _all_targets(fam: Fam, references: tuple[str, ...]) -> list[Target]:
    return [target for reference in references for target in _targets(fam, reference)]


@command(Guard.OPERATOR, "release 3f9c01ab@bo")
@_ids
@yes_option
def release(operator: Operator, ids: tuple[str, ...], yes: bool) -> Reply:
    """Return a message to its inbox, or a task to the queue.

    It asks first if the holder may still be working. A message sent to several is named as ID@actor, and a
    finding's key stands for all its items.
    """
    return carried_out(releasing.release(operator, _all_targets(operator.fam, ids)), yes)


@command(Guard.OPERATOR, "dismiss 3f9c01ab")
@_ids
@yes_option
def dismiss(operator: Operator, ids: tuple[str, ...], yes: bool) -> Reply:
    """Ack your own mail, park an agent's, cancel a task, or set a damaged file aside."""
    return carried_out(dismissing.dismiss(operator, _all_targets(operator.fam, ids)), yes)


@command(Guard.OPERATOR, "forward 17543a7b claude")
@click.argument("reference", metavar="ID")
@click.argument("to", shell_complete=completing.addresses)
@yes_option
def forward(operator: Operator, reference: str, to: str, yes: bool) -> Reply:
    """Send a message on to another mailbox, and retire the original."""
    return carried_out(forwarding.forward(operator, _targets(operator.fam, reference), to), yes)


@command(Guard.OPERATOR, "snooze idle_session:auth-rework")
@click.argument("key")
def snooze(operator: Operator, key: str) -> Reply:
    """Hide a finding until it changes. `famtui status --json` gives the keys."""
    if key not in (found := _findings(operator.fam)):
        remedy = suggestion(key, found, "`famtui status --json` gives the keys.")
        raise NotFound(f"There is no finding {key}.", remedy=remedy)
    return carried_out(snoozing.snooze(operator, [found[key]]))


@command(Guard.OPERATOR, "caught-up")
def caught_up(operator: Operator) -> Reply:
    """Print the brief, and start the next one from here."""
    observer, snapshot = look(operator.fam)
    brief = Briefer(observer.history).brief(snapshot)
    report = snoozing.catch_up(operator, brief.until)
    return Reply(
        {"summary": report.summary, "brief": brief},
        lambda: [*brief_lines(brief, brief.until), report.summary],
    )


@command(Guard.OPERATOR, "unbind ada")
@click.argument("actor", shell_complete=completing.actors)
def unbind(operator: Operator, actor: str) -> Reply:
    """Free the conversations that once wrote as ACTOR."""
    return carried_out(agents.forget_conversations(operator, [actor]))


@command(Guard.OPERATOR, "undo")
@yes_option
def undo(operator: Operator, yes: bool) -> Reply:
    """Undo your latest action, unless someone has acted on its item since."""
    return carried_out(undoing.undo_latest(operator), yes)
