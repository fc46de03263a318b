"""Each MCP tool, on real server processes."""

import json
import re

from famstore import mail, sessions, tasks
from support.fams import contents
from support.mcp_client import eventually, server


async def test_mail_is_sent_filtered_handed_back_acked_and_receipted(project):
    async with server(project.worktrees["ada"]) as ada, server(project.worktrees["bo"], mode="legacy") as bo:
        assert (await bo.call("whoami"))["actor"] == "bo"
        assert [await bo.call("try_recv"), await bo.call("peek"), await bo.call("recv", timeout_s=0)] == [
            None
        ] * 3
        note = await ada.call("send", to="bo")
        ask = await ada.call("send", to="bo", cc="cy", type="review", payload={"text": "Café?", "pr": 7})
        assert (ask["from"], ask["recipients"], ask["cc"]) == ("ada", ["bo"], ["cy"])
        assert await bo.call("peek") == note
        assert await bo.call("peek", match_from="cy") is None
        assert (await bo.call("inbox", match_type="review"))["new"] == [ask["id"]]

        assert await bo.call("try_recv", match_type="review") == ask
        assert await bo.call("show", id=ask["id"][:8]) == ask
        assert await bo.call("nack", id=ask["id"]) == ask
        assert await bo.call("recv", match_type="review", match_from="ada") == ask
        assert await bo.call("seen", id=ask["id"]) == {"seen": False}
        assert await bo.call("ack", id=ask["id"], outcome={"ok": True}) == ask | {"outcome": {"ok": True}}
        assert await bo.call("seen", id=ask["id"]) == {"seen": True}
        assert await bo.call("inbox") == {
            "actor": "bo",
            "new": [note["id"]],
            "processing": [],
            "cur": [ask["id"]],
            "tasks": {"open": 0, "claimed": {}, "done": 0},
        }

        reply = await bo.call("send", to="ada", in_reply_to=ask["id"][:8], payload={"text": "Oui"})
        assert await ada.call("recv", match_reply_to=ask["id"]) == reply
        assert [one["id"] for one in await ada.call("thread", id=reply["id"])] == [ask["id"], reply["id"]]
        receipt = await ada.call("sent", id=ask["id"])
        assert [(r["actor"], r["cc"], r["state"], r["outcome"]) for r in receipt["recipients"]] == [
            ("bo", False, "acked", {"ok": True}),
            ("cy", True, "unread", None),
        ]
        assert [one["id"] for one in await ada.call("sent")] == [ask["id"], note["id"]]
        assert await bo.call("sent", unread=True) == []

        stale = await ada.call("send", to="bo", type="stale", expires_at=1)
        assert await bo.call("try_recv", match_type="stale") is None
        assert project.ids("bo/expired") == [stale["id"]]


async def test_tasks_are_leased_and_sessions_are_written_and_read(project):
    async with server(project.worktrees["ada"]) as ada:
        assert await ada.call("claim") is None
        first = await ada.call("post", payload={"text": "Lint"})
        docs = await ada.call("post", type="docs", payload={"text": "Manual"})
        for_bo = await ada.call("post", payload={"text": "Wheels", "suggested_owner": "bo"})
        assert mail.peek(project.fam, "bo").payload["task_id"] == for_bo["id"]
        assert (await ada.call("claim", suggested_owner="bo"))["id"] == for_bo["id"]
        assert (await ada.call("abandon", task_id=for_bo["id"], reason="bo's"))["abandoned_reason"] == "bo's"
        claimed = await ada.call("claim", type="docs")
        assert (claimed["id"], round(claimed["lease_expires_at"] - claimed["claimed_at"])) == (
            docs["id"],
            120,
        )
        renewed = await ada.call("heartbeat", task_id=docs["id"], lease_ttl=900)
        assert renewed["lease_expires_at"] >= claimed["claimed_at"] + 900
        done = await ada.call("complete", task_id=docs["id"], result={"commit": "bfa3059"})
        assert (done["status"], done["result"]) == ("done", {"commit": "bfa3059"})
        tasks.claim(project.agent("bo"), first["id"], ttl=1e-6)
        assert [task["id"] for task in (await ada.call("sweep"))["swept"]] == [first["id"]]
        assert (await ada.call("claim", task_id=first["id"][:8]))["swept_from"] == "bo"

        await ada.call("session_new", session="auth", participants="bo", body="Tokens?")
        handoff = {"task": "Write it", "context": "Tokens", "deliverable": "A patch"}
        entry = await ada.call("session_append", session="auth", body="Yes", kind="decision", handoff=handoff)
        assert (entry["actor"], entry["kind"], entry["handoff"]) == ("ada", "decision", handoff)
        opening, second = await ada.call("session_read", session="auth")
        assert (opening["body"], second) == ("Tokens?", entry)
        assert await ada.call("session_read", session="auth", limit=1) == [entry]
        assert await ada.call("session_read", session="auth", since_ts=opening["ts"]) == [entry]
        assert await ada.call("session_read", session="auth", **{"from": "bo"}) == []


async def test_a_result_that_is_no_object_comes_with_one_as_its_structured_content(project):
    sessions.start(project.agent("ada"), "auth", "ada,bo", "Tokens?")
    log = project.root / "sessions/auth/session.jsonl"
    log.write_text(log.read_text().replace("Tokens?", r"Half \ud83d"))
    async with server(project.worktrees["bo"]) as bo:
        nothing = await bo.client.call_tool("claim", {})
        entries = await bo.client.call_tool("session_read", {"session": "auth"})
    assert (nothing.content[0].text, nothing.structured_content) == ("null", {"result": None})
    assert [entry["body"] for entry in entries.structured_content["result"]] == ["Half ?"]
    assert json.loads(entries.content[0].text)[0]["body"] == "Half \ud83d"


async def test_bad_calls_are_refused_with_their_cause_and_write_nothing(project):
    tasks.post(project.agent("bo"), {"text": "Not this one"})
    deep = {}
    for _ in range(64):
        deep = {"in": deep}
    calls = [
        ("claim", {"taskid": "3f9c01ab"}, "claim has no argument 'taskid'. Did you mean task_id?"),
        ("sendd", {}, "There is no tool 'sendd'. Did you mean send?"),
        ("send", {}, "send needs to."),
        ("send", {"to": "bo", "from": "cy"}, "send has no argument 'from'."),
        ("send", {"to": "bo", "payload": [1]}, "The argument payload is wrong"),
        ("send", {"to": "cy,bbo"}, "bbo is not on this fam's roster. Did you mean bo?"),
        ("send", {"to": "bo", "payload": {"text": "x" * 2**20}}, "limit of 1 MiB"),
        ("send", {"to": "bo", "payload": deep}, "limit of 64 levels"),
        ("send", {"to": "bo", "actor": "bo"}, "Identity conflict"),
        ("send", {"to": "bo", "work_dir": str(project.worktrees["bo"])}, "Identity conflict"),
        ("recv", {"timeout_s": -1}, "timeout_s must be from 0 to 86400."),
        ("thread", {"id": "3f9c01ab", "days": "nan"}, "nan is not a finite number"),
        ("claim", {"lease_ttl": 0}, "A lease can't last 0 seconds."),
        ("ack", {"id": "../x"}, "is not a message id"),
        ("session_read", {"session": "../x"}, "../x"),
        ("session_append", {"session": "auth", "body": "x", "kind": "rant"}, "The argument kind is wrong"),
    ]
    async with server(project.worktrees["ada"]) as ada:
        before = contents(project.root)
        for tool, arguments, cause in calls:
            assert cause in await ada.refusal(tool, **arguments)
        assert contents(project.root) == before


def assert_flat(schema):
    assert set(schema) <= {
        "type",
        "properties",
        "required",
        "additionalProperties",
        "enum",
        "items",
        "description",
    }
    assert schema["type"] in ("object", "array", "string", "number", "integer", "boolean")
    if schema["type"] == "object":
        assert schema["properties"]
    for inner in [*schema.get("properties", {}).values(), *([schema["items"]] if "items" in schema else [])]:
        assert_flat(inner)


async def test_the_tool_list_is_flat_and_short_even_outside_a_fam(tmp_path):
    async with server(tmp_path) as lost:
        listed = await lost.client.list_tools()
        assert "not in a git repo" in await lost.refusal("inbox")
    assert len(json.dumps(listed.model_dump(mode="json", by_alias=True, exclude_none=True))) < 12_000
    for tool in listed.tools:
        assert re.fullmatch("[a-z_]{1,50}", tool.name)
        assert 0 < len(tool.description) < 2048
        assert {"actor", "work_dir"} <= set(tool.input_schema["properties"])
        assert_flat(tool.input_schema)


async def test_a_blocked_recv_sweeps_lets_other_calls_run_and_can_be_cancelled(project):
    ada = project.agent("ada")
    task = tasks.claim(ada, tasks.post(ada, {"text": "Lint"}).id, ttl=1e-6)
    async with server(project.worktrees["bo"]) as bo:
        waiting = await bo.blocked(match_type="review")
        await eventually(lambda: project.ids("tasks/open") == [task.id])
        other = mail.send(ada, "bo", {"text": "Not a review"})
        assert await bo.call("try_recv") == other.stored
        review = mail.send(ada, "bo", {}, type="review")
        assert await waiting == review.stored

        cancelled = await bo.blocked()
        cancelled.cancel()
        await eventually(cancelled.done)
        await bo.call("whoami")
        late = mail.send(ada, "bo", {"text": "After the cancel"})
        assert await bo.call("recv", match_type="other", timeout_s=0.2) is None
        assert project.ids("bo/new") == [late.id]
        assert await bo.call("recv") == late.stored

        abandoned, retried = await bo.blocked(), await bo.blocked()
        first = mail.send(ada, "bo", {"text": "For the newer call"})
        assert await retried == first.stored
        second = mail.send(ada, "bo", {"text": "For the one that is left"})
        assert await abandoned == second.stored
