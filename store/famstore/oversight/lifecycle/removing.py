"""Taking an agent off the roster. The roster changes last, so after a kill the same command finishes the rest."""

from collections.abc import Iterator
from functools import partial

import tomlkit

from famstore.contracts import book
from famstore.disk import files
from famstore.errors import Refused
from famstore.fam import journal, manifest, registry, settings
from famstore.fam.handles import Fam, Operator
from famstore.fam.names import OPERATOR
from famstore.mail import addressing, delivery, message, outbox, sending
from famstore.oversight import handled
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.oversight.lifecycle.use import check_unused
from famstore.oversight.snapshot.state import Unproposed
from famstore.permissions import requests
from famstore.plans import offers
from famstore.proposals import logs
from famstore.runs import recording
from famstore.tasks import queue, task
from famstore.team import changes
from famstore.team.steps import carry_out, edit, parse_toml, read_existing
from famstore.text import count, from_home, listed


def _unfinished_mail(fam: Fam, actor: str) -> list[message.Message]:
    return [one for state in (message.PROCESSING, message.NEW) for one in message.readable(fam, actor, state)]


def _consequences(fam: Fam, actor: str) -> Iterator[str]:
    if held := list(task.readable(fam, task.CLAIMED, actor)):
        yield f"Returns {count(len(held), 'task')} to the queue: {listed(f'“{one.summary}”' for one in held)}."
    if mail := [one for one in _unfinished_mail(fam, actor) if not sending.is_notice(one)]:
        yield f"Keeps {count(len(mail), 'unread message')} in its mailbox. Home lists that, for you to forward."
    for one in logs.Reader(fam).open():
        if one.author == actor:
            yield f"Its change “{one.summary}” stays open. It can be merged, but nobody can revise it."
        if any(each.actor == actor for each in one.standing):
            yield f"Its blocking critique of “{one.summary}” becomes yours, until you approve that."
    if owed := [one for one in book.live(fam).contracts if one.receiver == actor]:
        yield f"It owes {count(len(owed), 'contract')}, which only you or the giver can now cancel."
    if own := registry.agent_worktrees(fam).get(actor):
        yield f"Its worktree and its branch stay as they are, in {from_home(own.top)}."
    for work in (one for one in changes.survey(fam) if one.actor == actor):
        if loose := Unproposed(work).summary:
            yield f"They hold work that was never proposed, and that Home will no longer list: {loose}."
    if actor in settings.load(fam).agents:
        yield "Its settings become a comment in the settings file."
    yield "Its mail, entries, runs and changes stay under its name."


def _return_work(operator: Operator, actor: str) -> None:
    fam = operator.fam
    with queue.changing(operator):
        for held in task.readable(fam, task.CLAIMED, actor):
            queue.change(fam, held, queue.reopening(held, fam.clock()))
            queue.log(operator, "release", held)
            files.remove(offers.path(fam, held.id))
    for meant in (one for one in task.readable(fam, task.OPEN) if one.suggested_owner == actor):
        queue.edit(operator, meant.id, None, suggested_owner="")
    outbox.finish(fam)
    with delivery.mailbox_lock(fam, actor):
        for one in _unfinished_mail(fam, actor):
            if sending.is_notice(one):  # it only repeats what the fam still has
                delivery.retire(fam, one, {"status": "its agent was removed"})
            elif one.state == message.PROCESSING:
                delivery.put_back(fam, one, counted=False, may_park=False)
    for request in (one for one in requests.every(fam, requests.OPEN) if one.actor == actor):
        requests.close(fam, request.id, requests.OPEN)
    recording.put_away_killed(fam, actor)
    handled.note(fam, actor)


def _take_over_critiques(operator: Operator, actor: str) -> None:
    """Only its author could lift one."""
    for seen in logs.Reader(operator.fam).open():
        if theirs := [each for each in seen.standing if each.actor == actor]:
            with logs.changing(operator, seen.id) as (_, log):
                for each in theirs:
                    about = {
                        key: getattr(each, key) for key in ("commit", "file", "line", "cited", "severity")
                    }
                    log.append(logs.event(operator, "critiqued", text=f"{actor} said: {each.text}", **about))
                log.append(logs.event(operator, "set aside", addresses=tuple(each.id for each in theirs)))


def _without_table(actor: str, text: str) -> str:
    """What it said stays, as a comment."""
    if not (isinstance(agents := (document := parse_toml(text)).get("agents"), dict) and actor in agents):
        return text
    said = tomlkit.dumps({"agents": {actor: document.unwrap()["agents"][actor]}})
    del agents[actor]
    comment = "".join(
        f"# {line}\n" for line in [f"{actor} was removed. Its settings were:", *said.splitlines()]
    )
    return f"{tomlkit.dumps(document).rstrip()}\n\n{comment}"


def _off_the_roster(actor: str, text: str) -> str:
    document = parse_toml(text)
    document["roster"] = [name for name in document.get("roster", []) if name != actor]
    return tomlkit.dumps(document)


def remove(operator: Operator, actor: str) -> Preview:
    fam = operator.writable()
    if fam.check_member(actor) == OPERATOR or actor not in fam.roster:
        raise Refused(
            f"{actor} is not an agent on the roster.", remedy="`famtui status` lists those that are."
        )
    if fam.roster == (actor,):
        raise Refused(
            f"{actor} is the only agent, and a fam with no roster lets any name write.",
            remedy="Add another first. `famtui uninstall` retires the whole fam.",
        )
    check_unused(fam, [actor])
    edits = ((settings.path(fam), _without_table), (fam.root / manifest.FILE, _off_the_roster))
    steps = [
        step
        for path, change in edits
        for step in edit(actor, path, read_existing(path), partial(change, actor))
    ]
    lines = tuple(_consequences(fam, actor))

    def proceed() -> Report:
        check_unused(fam, [actor])
        _return_work(operator, actor)
        _take_over_critiques(operator, actor)
        for name, members in addressing.groups(fam).items():
            if actor in members and (rest := [each for each in members if each != actor]):
                addressing.set_group(operator, name, rest)
            elif actor in members:
                addressing.remove_group(operator, name)
        carry_out(steps)
        journal.record(operator, "remove", "agent", actor, summary=actor)
        return Report(
            f"Removed {actor}. `famtui init --agents {actor}` would add it afresh. Its settings are now a comment.",
            data={"actor": actor},
        )

    return Preview(f"Remove {actor}?", "Remove", lines, proceed)
