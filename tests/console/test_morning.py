"""The demo's morning, cleared by keys alone. A new kind of finding gets a row in FIXES."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from famstore.checks import claims
from famstore.contracts import book
from famstore.drift import alerts
from famstore.fam.handles import Fam
from famstore.loops import status
from famstore.oversight.findings.finding import Finding
from famstore.proposals import logs
from famstore.sessions.session import load
from famtui.demo.stage import troubled
from support.console import console, press, screen_text, words
from support.fams import git
from support.review import last_landed
from support.stories import stored, trouble


class Fix(NamedTuple):
    keys: Sequence[str]
    check: Callable[[Fam, Finding], None]


def ids(fam, folder):
    return {record["id"] for record in stored(fam, folder)}


def moved_to(folder):
    def check(fam, finding):
        for name in finding.as_json()["ids"]:
            found = [fam.relative(path.parent) for path in fam.root.rglob(f"*-{name}.json")]
            assert [place for place in found if not place.startswith(".")] == [folder.format(finding.actor)]

    return check


def forwarded_to(actor):
    def check(fam, finding):
        moved_to("{}/cur")(fam, finding)
        copies = {copy.get("forwarded_from"): copy["payload"] for copy in stored(fam, f"{actor}/new")}
        assert [copies[one.id] for one in finding.targets] == [one.payload for one in finding.targets]

    return check


def answered(fam, finding):
    moved_to("operator/cur")(fam, finding)
    reply = stored(fam, f"{finding.actor}/new")[-1]
    assert (reply["in_reply_to"], reply["payload"]) == (finding.id, {"text": "Yes"})


def closed(fam, finding):
    path = f"doc/collab/sessions/{finding.id}/session.md"
    assert git(fam.checkout.top, "show", "--name-only", "--format=") == path
    assert load(fam, finding.id).archived


def brought_home(fam, finding):
    [rival] = finding.targets
    [message] = rival.stranded
    assert message.id in ids(fam, "cy/new") & ids(Fam(rival.root), "cy/cur")


def set_aside(fam, finding):
    [kept] = (fam.own / "damaged").glob(f"*/{finding.id}")
    assert (kept.read_text()[-13:], (fam.root / finding.id).exists()) == ("benchmark num", False)


def told_both(fam, finding):
    told = "cy and dee: you are each changing src/limits.py. Please agree who goes first."
    for actor in ("cy", "dee"):
        assert told in [one["payload"].get("text") for one in stored(fam, f"{actor}/new")]


def evaluated(fam, finding):
    [run] = logs.find(fam, finding.id).evaluations
    assert (run.actor, [result.output for result in run.results]) == ("operator", ["12 passed\n"])


def merged(fam, finding):
    proposal = logs.find(fam, finding.id)
    steps = ["submitted", "critiqued", "approved", "approved", "evaluated", "merged"]
    assert [event.event for event in proposal.history] == steps
    assert last_landed(fam.checkout.top) == proposal.commit
    assert (fam.checkout.top / "src/paging.py").read_text().startswith("PAGE_SIZE = 50\n")


def landed(fam, finding):
    [state] = finding.targets
    assert (len(state.cars), git(fam.checkout.top, "merge-base", "main", "fam/train")) == (
        6,
        git(fam.checkout.top, "rev-parse", "fam/train"),
    )
    assert {logs.find(fam, car.proposal).state for car in state.cars} == {"merged"}


def withdrawn(fam, finding):
    assert logs.find(fam, finding.id).state == "withdrawn"


def cancelled(fam, finding):
    assert [book.find(fam, contract.id).status for contract in finding.targets] == ["cancelled"]


def acted_on(fam, finding):
    acked = {alert.id: alert.operator_outcome for alert in alerts.every(fam) if alert.operator_outcome}
    assert acked == {finding.id: "acted"}


def still_failed(fam, finding):
    assert claims.find(fam, finding.id).state == "failed"


def output_kept(fam, finding):
    [(_, output)] = status.outputs(fam, finding.actor)
    assert "connection reset" in output


FIXES = {
    "asks_you": Fix(["m", *"Yes", "enter"], answered),
    "expired_lease": Fix(["r"], moved_to("tasks/open")),
    "split_brain": Fix(["r"], brought_home),
    "stuck_reservation": Fix(["r"], moved_to("{}/new")),
    "ready_to_close": Fix(["x", "enter"], closed),
    "idle_session": Fix(["x", "enter"], closed),
    "silent_agent": Fix(["r", "enter"], moved_to("tasks/open")),
    "expired_mail": Fix(["d"], moved_to("{}/expired")),
    "parked": Fix(["r"], moved_to("{}/new")),
    "stranded_file": Fix(["r"], moved_to("tasks/open")),
    "damaged": Fix(["v", "escape", "d"], set_aside),
    "orphan_mailbox": Fix(["f", "enter"], forwarded_to("dee")),
    "unread_backlog": Fix(["f", *"ada", "enter"], forwarded_to("ada")),
    "file_overlap": Fix(["m", "enter"], told_both),
    "failed_check": Fix(["d"], still_failed),
    "dangerous_command": Fix(["d", "enter"], acted_on),
    "loop_failing": Fix(["o", "escape", "d"], output_kept),
    "contract_overdue": Fix(["d", "enter"], cancelled),
    "review_overdue": Fix(["d", "enter"], withdrawn),
    "checks_not_run": Fix(["e", "enter"], evaluated),
    "ready_to_land": Fix(["x", "enter"], landed),
    "ready_to_merge": Fix(["x", "enter"], merged),  # appears once its checks have passed
}


async def clear(pilot, fam):
    """Fix the top row until there is none. Gives the kinds that were met."""
    met = []
    while found := trouble(fam, git=True):
        top = min(
            found, key=lambda each: each.kind != "ready_to_land"
        )  # x lands from any row but a session's
        assert len(met) < 2 * len(FIXES), screen_text(pilot)
        await press(pilot, "g", *FIXES[top.kind].keys)
        assert top.key not in [finding.key for finding in trouble(fam, git=True)], screen_text(pilot)
        FIXES[top.kind].check(fam, top)
        met.append(top.kind)
    return met


async def test_the_demo_goes_from_its_opening_list_to_nothing_needs_you_and_stays_so(tmp_path, clock):
    with troubled(tmp_path, clock) as (fam, crew):
        async with console(fam) as pilot:
            assert f"{len(FIXES) - 2} need you" in words(pilot, "#header")
            assert set(await clear(pilot, fam)) == set(FIXES)
            assert "Nothing needs you · Under way" in screen_text(pilot)
        for _ in range(45):
            clock.advance(4)
            crew.beat()
        assert trouble(fam, git=True) == []


async def test_agents_who_come_back_work_off_their_own_rows_and_answer_a_prod(tmp_path, clock):
    with troubled(tmp_path, clock) as (fam, crew):
        async with console(fam) as pilot:
            for word, keys in (("Stuck", "r"), ("Lease", "r"), ("Silent", "r"), ("Idle", "m")):
                await press(
                    pilot, "/", *word, "enter", keys, *["enter"] * (word in ("Silent", "Idle")), "escape"
                )
        for _ in range(30):
            clock.advance(1)
            crew.beat()
        left = {f.kind for f in trouble(fam) if f.actor in ("ada", "bo", "eli")}
        yours = {"failed_check", "dangerous_command", "loop_failing", "review_overdue", "contract_overdue"}
        assert left == yours
        assert {entry.actor for entry in load(fam, "rate-limits").entries[1:]} == {"dee", "eli"}
