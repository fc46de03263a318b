import os
import time
from datetime import datetime

import pytest

from famstore.contracts.scanning import Scanner
from support.project import reported
from support.reminding import block, contract_file
from support.stories import put

CLEAN = """---
contract:
  id: 007
  giver: ada
  receiver: bo
  deadline: 2026-06-05T18:00+0800
  deliverable: A café benchmark
  status: outstanding
---
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "contracts"


def scan(folder):
    return Scanner().scan([folder], ("ada", "bo", "cy"))


def at(text):
    return datetime.fromisoformat(text).timestamp()


def test_a_mapping_or_a_list_is_read_at_the_top_or_under_metadata(folder):
    put(folder / "a.md", f"---\ncontract: {block(id='a')}\n---\n")
    put(folder / "b.md", f"---\ncontracts:\n- {block(id='b')}\n- {block(id='c')}\n---\n")
    put(folder / "d.md", f"---\nmetadata:\n  contract: {block(id='d')}\n---\n")
    put(folder / "deep/e.md", f"---\nmetadata:\n  contracts:\n  - {block(id='e')}\n---\n")
    put(folder / "post.md", "---\ntitle: [broken, and none of ours\n---\n")
    found = reported("contract", "scan", folder)
    assert ([contract["id"] for contract in found["contracts"]], found["problems"]) == (list("abcde"), [])


@pytest.mark.parametrize(
    ("name", "data"),
    [
        pytest.param("a.md", CLEAN, id="clean"),
        pytest.param("a.md", "\ufeff" + CLEAN, id="BOM"),
        pytest.param("a.md", CLEAN.replace("\n", "\r\n"), id="CRLF"),
        pytest.param("A.MD", CLEAN, id="upper-case name"),
        pytest.param("a.md", CLEAN.rstrip(), id="no last newline"),
        pytest.param("a.md", CLEAN.encode("utf-16"), id="UTF-16"),
        pytest.param("a.md", CLEAN.replace(" ", "\xa0"), id="no-break spaces"),
        pytest.param("a.md", CLEAN.replace(": bo", ': "@Bo"'), id="receiver as a mention"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(folder, name, data):
    put(folder / name, data)
    found = scan(folder)
    assert [(c.id, c.receiver, c.deadline, c.deliverable, c.status) for c in found.contracts] == [
        ("007", "bo", at("2026-06-05T10:00Z"), "A café benchmark", "outstanding")
    ]
    assert found.problems == ()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2026-06-05T18:00+0800", "2026-06-05T10:00Z"),
        ("2026-06-05 18:00 PDT", "2026-06-06T01:00Z"),
        ("2026-06-05 6pm (PDT)", "2026-06-06T01:00Z"),
        ("Fri, 05 Jun 2026 18:00:00 +0800", "2026-06-05T10:00Z"),
        ("June 5, 2026 12:30 am UTC", "2026-06-05T00:30Z"),
        ("2026-06-05 18:00", "2026-06-05T18:00+09:00"),
        ("2026-06-05", "2026-06-05T23:59:59+09:00"),
    ],
)
def test_a_deadline_is_local_unless_it_says_and_a_bare_date_is_its_end(folder, monkeypatch, written, meant):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    contract_file(folder / "a.md", deadline=written)
    assert scan(folder).contracts[0].deadline == at(meant)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"deadline": "2026-06-31"}, "its deadline '2026-06-31' can't be read: there is no such day"),
        ({"deadline": "05/06/2026"}, "day and month could be either way round"),
        ({"deadline": "2026-06-05 18:00 CST"}, "the time zone CST is unknown or ambiguous"),
        ({"deadline": "2026-06-05 25:00 pm"}, "there is no 25:00 pm"),
        ({"receiver": None}, "contract bad has no receiver"),
        ({"receiver": ["bo", "cy"]}, "its receiver is not one piece of text"),
        ({"status": "pending"}, "its status 'pending' is none of outstanding, consumed, expired"),
    ],
)
def test_a_wrong_file_is_named_with_its_cause_and_the_others_are_read(folder, wrong, cause):
    contract_file(folder / "good.md")
    path = contract_file(folder / "bad.md", id="bad", **wrong)
    found = scan(folder)
    (problem,) = found.problems
    assert (problem.file, [contract.id for contract in found.contracts]) == (str(path), ["bench"])
    assert cause in problem.cause


def test_an_open_contract_in_an_old_file_is_still_open(folder):
    path = contract_file(folder / "a.md")
    os.utime(path, (time.time() - 40 * 86400,) * 2)
    assert [contract.status for contract in scan(folder).contracts] == ["outstanding"]


def test_restating_an_id_closes_it_even_if_a_checkout_made_the_first_file_newer(folder):
    contract_file(folder / "opened.md", issued_at="2026-06-01 09:00")
    closing = "{id: bench, status: consumed, consumed_at: 2026-06-01 11:00, consumed_by: bo}"
    os.utime(put(folder / "closed.md", f"---\ncontract: {closing}\n---\n"), (1, 1))
    (contract,) = scan(folder).contracts
    assert (contract.status, contract.giver, contract.time_to_close) == ("consumed", "ada", 7200)


def test_a_scanner_that_is_kept_sees_an_edit(folder):
    scanner = Scanner()
    contract_file(folder / "a.md")
    assert scanner.scan([folder]).contracts[0].status == "outstanding"
    contract_file(folder / "a.md", status="cancelled")
    assert scanner.scan([folder]).contracts[0].status == "cancelled"


@pytest.mark.parametrize(
    ("name", "text", "receiver"),
    [
        ("inbound_x.md", "---\nto: bo\n---\nPlease review", "bo"),
        ("inbound_x.md", "Please review\n\n**To:** Bo\n", "bo"),
        ("inbound_from_ada_to_bo.md", "Please review", "bo"),
        ("INBOUND_BO_review.md", "Please review", "bo"),
        ("bo/inbound_x.md", "Please review", "bo"),
        ("inbound_x.md", "Please review", ""),
    ],
)
def test_a_requests_addressee_is_found_wherever_it_is_written(folder, name, text, receiver):
    put(folder / name, text)
    assert [(r.receiver, r.deliverable) for r in scan(folder).requests] == [(receiver, "Please review")]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Fix issue #42 and add a test", "Fix issue #42 and add a test"),
        ("#42, with a test  # soon", "#42, with a test"),
        ("A benchmark # if there is time", "A benchmark"),
        ("Fix issue # 42 now # soon", "Fix issue # 42 now"),
        ("'Quoted' #7", "Quoted"),
    ],
)
def test_a_number_sign_in_a_deliverable_is_no_comment(folder, written, read):
    put(folder / "a.md", CLEAN.replace("A café benchmark", written))
    assert [each.deliverable for each in scan(folder).contracts] == [read]


@pytest.mark.parametrize("name", ["outbound_x.md", "feedback_x.md", "Inbound-a.md", "_inbound_a.md"])
@pytest.mark.parametrize(
    "head",
    [
        "to: bo\n",
        "to: bo\npriority: high\nDeadline: Friday\nSubject: ",
        "**To:** bo\n**From:** ada\n\n---\n\n",
        "---\nto: bo\n---\n",
    ],
)
def test_a_handoff_has_its_real_text(folder, name, head):
    put(folder / name, f"{head}# Today: measure the retries\n")
    assert [(each.receiver, each.deliverable) for each in scan(folder).requests] == [
        ("bo", "Today: measure the retries")
    ]
