import os

import pytest

from famstore import Refused
from famstore.contracts import book
from famstore.prompting.prime import prime
from support.fams import MORNING
from support.reminding import contract_file, prompted, run, run_json, watch_folders
from support.stories import put, read_all, stored, trouble


def outstanding(fam):
    return [contract.deliverable for contract in book.live(fam).contracts]


def test_delivering_records_the_time_to_close_and_tells_the_giver(fam, ada, bo, clock):
    contract = book.open_contract(ada, "@bo", "A benchmark", "4h")
    assert (contract.receiver, contract.deadline) == ("bo", MORNING + 4 * 3600)
    clock.advance(5400)
    book.deliver(bo, contract.label, "It is in bench.md")
    (closed,) = book.closed(fam)
    assert (closed.status, closed.consumed_by, closed.time_to_close) == ("consumed", "bo", 5400)
    assert outstanding(fam) == []
    assert [message["payload"]["text"] for message in stored(fam, "ada/new")] == [
        f"Contract {contract.label}: bo delivered “A benchmark”: It is in bench.md"
    ]


def test_only_the_receiver_delivers(fam, ada, cy, operator):
    contract = book.open_contract(ada, "bo", "A benchmark", "4h")
    for other in (ada, cy, operator):
        with pytest.raises(Refused, match="Only its receiver, bo, can deliver"):
            book.deliver(other, contract.id, "Done")
    assert outstanding(fam) == ["A benchmark"]


def test_only_the_giver_or_the_operator_cancels(fam, ada, bo, cy, operator):
    first, second = (book.open_contract(ada, "bo", text, "4h") for text in ("One", "Two"))
    for other in (bo, cy):
        with pytest.raises(Refused, match="Only its giver, ada, or the operator"):
            book.cancel(other, first.id)
    assert book.cancel(ada, first.id).status == book.cancel(operator, second.id).status == "cancelled"
    with pytest.raises(Refused, match="already closed"):
        book.deliver(bo, first.id, "Done anyway")
    assert outstanding(fam) == []


@pytest.mark.parametrize(
    ("receiver", "text", "deadline", "cause"),
    [
        ("ada", "A benchmark", "4h", "a receiver other than its giver"),
        ("bo", " ", "4h", "needs a deliverable"),
        ("zed", "A benchmark", "4h", "zed"),
        ("bo", "A benchmark", "2026-06-09", "already passed"),
        ("bo", "A benchmark", "05/07/2026", "ambiguous"),
        ("bo", "A benchmark", "999999999999d", "too far off"),
        ("bo", "A benchmark", "9999-01-01", "too far off"),
    ],
)
def test_a_contract_that_makes_no_sense_is_refused(fam, ada, receiver, text, deadline, cause):
    with pytest.raises(Refused, match=cause):
        book.open_contract(ada, receiver, text, deadline)
    assert outstanding(fam) == []


@pytest.mark.parametrize(("deadline", "left"), [("09:00", 1080), ("08:00", 83880), ("20260610", 55079)])
def test_a_deadline_may_be_a_time_of_day_or_a_compact_date(ada, deadline, left):
    assert book.open_contract(ada, "bo", "A benchmark", deadline).deadline == MORNING + left


def test_prime_shows_what_is_owed_each_way_soonest_first(fam, ada, bo, cy, clock):
    later, sooner = book.open_contract(ada, "bo", "Docs", "3d"), book.open_contract(cy, "bo", "Fix", "10m")
    owed = book.open_contract(bo, "cy", "Review", "5h")
    book.open_contract(ada, "cy", "None of bo's business", "1h")
    clock.advance(1800)
    assert (
        "## You owe: finish each with `contract deliver`\n"
        f"> {sooner.label} · to cy · overdue 20m · Fix\n> {later.label} · to ada · 2d left · Docs\n\n"
        f"## You are owed\n> {owed.label} · from cy · 4h left · Review\n\n"
    ) in prime(fam, "bo").text


def test_a_contract_is_a_finding_from_its_deadline_until_it_is_delivered(fam, ada, bo, clock):
    contract = book.open_contract(ada, "bo", "A benchmark", "1h")
    read_all(bo)
    clock.advance(3599)
    assert trouble(fam) == []
    clock.advance(121)
    assert [(f.kind, f.why) for f in trouble(fam)] == [
        ("contract_overdue", "bo was to deliver this to ada 2m ago.")
    ]
    book.deliver(bo, contract.id, "Late, but here")
    read_all(ada)
    assert trouble(fam) == []


def test_a_settings_folder_is_in_the_checkout_and_delivering_leaves_its_file_alone(fam, repo, bo):
    path = contract_file(repo / "doc/contracts/bench.md")
    contract_file(repo / "elsewhere/other.md", id="other")
    before = path.read_bytes()
    assert outstanding(fam) == []
    watch_folders(fam, "doc/contracts")
    assert outstanding(fam) == ["A benchmark of the parser"]
    book.deliver(bo, "bench", "Done")
    assert (outstanding(fam), path.read_bytes()) == ([], before)


def test_a_bad_file_is_a_finding_that_names_the_cause_and_the_rest_are_read(fam, repo):
    contract_file(repo / "c/good.md")
    contract_file(repo / "c/bad.md", id="bad", receiver=None)
    watch_folders(fam, "c")
    assert [(f.kind, f.summary) for f in trouble(fam)] == [
        ("contract_unreadable", "bad.md: contract bad has no receiver")
    ]
    assert outstanding(fam) == ["A benchmark of the parser"]


def test_a_request_with_no_contract_reaches_its_addressee_once(fam, repo, bo, cy):
    put(repo / "mail/inbound_review.md", "---\nto: Bo\nfrom: ada\n---\n# Review the parser\n")
    watch_folders(fam, "mail")
    heading, request = prompted(bo)
    assert heading == "## You owe: finish each with `contract deliver`"
    assert request.startswith("> mail/inbound_review · to ada · no deadline · Review the parser · /")
    assert prompted(bo) == prompted(cy) == []


def test_a_contract_in_a_file_forty_days_old_is_still_shown(fam, repo, bo):
    path = contract_file(repo / "contracts/bench.md")
    os.utime(path, (MORNING - 40 * 86400,) * 2)
    watch_folders(fam, "contracts")
    assert "A benchmark of the parser" in prime(fam, "bo").text
    assert "A benchmark of the parser" in run(bo, "contract", "list").stdout


def test_requests_of_one_name_in_two_inboxes_are_delivered_separately(fam, repo, bo):
    for name in ("bo", "cy"):
        put(repo / "mail" / name / "inbound_review.md", f"A review by {name}")
    watch_folders(fam, "mail")
    book.deliver(bo, "bo/inbound_review", "Done")
    assert outstanding(fam) == ["A review by cy"]


def test_the_command_line_opens_refuses_cancels_and_lists(ada, bo):
    opened = run_json(ada, "contract", "open", "bo", "A benchmark", "--deadline", "4h")
    label = opened["id"][:8]
    refused = run(bo, "contract", "cancel", label)
    assert (refused.returncode, "Only its giver, ada" in refused.stderr) == (1, True)
    assert run(ada, "contract", "cancel", label).stdout == f"Cancelled contract {label}.\n"
    assert (
        " ".join(run(bo, "contract", "list").stdout.split()) == f"{label} bo owes ada cancelled A benchmark"
    )
