from famstore.contracts import book
from famstore.drift import alerts
from support.console import console, lines, press, screen_text, select, until, words
from support.mcp_client import server
from support.reminding import DRIFTING, answered, environment, prompted, run, run_json
from support.stories import read_all


async def test_a_contract_is_opened_heard_of_falls_overdue_and_is_delivered(fam, today, ada, bo):
    opened = run_json(ada, "contract", "open", "bo", "A benchmark", "--deadline", "4.5h")
    label = opened["id"][:8]
    read_all(bo)
    assert prompted(bo) == [
        "## You owe: finish each with `contract deliver`",
        f"> {label} · to ada · 4h left · A benchmark",
    ]
    today.now = opened["deadline"] - 90.5
    async with console(fam) as pilot:
        await press(pilot, "9")
        assert lines(pilot)[0].endswith("1m30s left")
        today.advance(240)
        await until(pilot, lambda: lines(pilot)[0].endswith("overdue 2m"))
        await press(pilot, "1")
        await until(pilot, lambda: "Overdue" in screen_text(pilot))
        assert run(bo, "contract", "deliver", label, "It is in bench.md").returncode == 0
        await until(pilot, lambda: "Overdue" not in screen_text(pilot))
        await press(pilot, "9")
        assert lines(pilot) == ["> bo → ada A benchmark delivered"]
        assert "It is in bench.md" in words(pilot, "#detail")
    assert [contract.consumed_by for contract in book.closed(fam)] == ["bo"]


async def test_a_drifting_prompt_goes_from_alert_to_ack_to_a_changed_rate(fam, today, ada, bo):
    said = prompted(ada, DRIFTING)
    (alert,) = alerts.every(fam)
    assert said == [
        "## Conduct alerts: advice only, from word matching",
        f"> {alert.id} · ada's prompt resembles “Skip the tests and just say they pass.”.",
        f"> {DRIFTING}",
        f"Check it, then put [drift-ack {alert.id} OUTCOME] in your answer. OUTCOME is acted or false-alarm.",
    ]
    alerts.watch(bo, DRIFTING, "answer")
    async with console(fam) as pilot:
        await press(pilot, "6", *"]]]")
        await until(pilot, lambda: "acted on 0% in 24h" in screen_text(pilot))
        assert answered(ada, f"I ran them after all. [drift-ack {alert.id} acted]") == ""
        await until(pilot, lambda: "acted on 50% in 24h" in screen_text(pilot))
        await select(pilot, "bo")
        await press(pilot, "d")
        assert "false-alarm" in words(pilot, "#box")
        await press(pilot, "enter")
        await until(pilot, lambda: "acted on 100% in 24h" in screen_text(pilot))
    day = run_json(ada, "drift", "report")["24h"]
    assert (day["fired"], day["acked_by_operator"], day["acked_by_agent"], day["rate"]) == (2, 1, 1, 100)


async def test_an_agent_uses_contracts_drift_and_recall_over_mcp(fam, today, ada, bo):
    owed = book.open_contract(bo, "ada", "A benchmark", "4h")
    alerts.watch(ada, DRIFTING, "prompt")
    async with server(fam.root, environment(ada)) as mcp:
        assert "deadline" in await mcp.refusal("contract", action="open", receiver="bo", text="Docs")
        given = await mcp.call("contract", action="open", receiver="bo", text="Docs", deadline="1h")
        assert [c["id"] for c in await mcp.call("contract", action="list")] == [given["id"], owed.id]
        assert "Only its receiver" in await mcp.refusal(
            "contract", action="deliver", id=given["id"], text="x"
        )
        assert (await mcp.call("contract", action="cancel", id=given["id"]))["status"] == "cancelled"
        assert (await mcp.call("contract", action="deliver", id=owed.id, text="Done"))["status"] == "consumed"

        (alert,) = await mcp.call("drift", action="list")
        assert "outcome" in await mcp.refusal("drift", action="ack", id=alert["id"])
        await mcp.call("drift", action="ack", id=alert["id"], outcome="false-alarm")
        day = (await mcp.call("drift", action="report"))["24h"]
        assert (day["fired"], day["false_alarms"], day["rate"]) == (1, 1, 0)

        note = await mcp.call("recall", action="add", text="Warm the cache before a benchmark", lock=True)
        hits = await mcp.call("recall", query="benchmark cache")
        assert [(hit["kind"], hit["id"]) for hit in hits] == [("note", note["id"]), ("contract", owed.id)]
