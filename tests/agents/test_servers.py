"""A server's life: whose it is, what it takes over, and how it ends."""

import asyncio
import json
import os
import re
import signal
import subprocess
from contextlib import ExitStack

import pytest

from famstore import Refused, mail, sessions
from famstore.disk import locks
from famstore.mail import delivery
from famstore.mail.delivery import Receiver
from famstore.mail.message import ANY
from famtui.server import waiting
from support.mcp_client import eventually, server
from support.project import Project
from support.terminal import EXECUTABLE, PATIENCE, Terminal


async def test_two_agents_work_while_the_console_watches_and_a_killed_ones_mail_is_returned(repo):
    project = Project(repo, "ada,bo")
    with Terminal(cwd=repo, size=(140, 40)) as console:

        async def shown(pattern):
            await asyncio.to_thread(console.wait_until, lambda: re.search(pattern, console.text))

        async with server(project.worktrees["ada"]) as ada, server(project.worktrees["bo"]) as bo:
            await shown(r"bo\W+live")
            console.press("2")
            waiting = await bo.blocked()
            ask = await ada.call("send", to="bo", payload={"text": "Review the parser"})
            assert await waiting == ask
            reply = await bo.call("send", to="ada", in_reply_to=ask["id"], payload={"text": "Looks right"})
            await bo.call("ack", id=ask["id"])
            assert await ada.call("recv", match_reply_to=ask["id"]) == reply
            await ada.call("ack", id=reply["id"])
            await shown("Looks right")

            console.press("4")
            task = await ada.call("post", payload={"text": "Build the wheels"})
            await bo.call("claim")
            await shown(r"bo .*Build the wheels|Build the wheels.* bo")
            await bo.call("complete", task_id=task["id"])
            assert project.ids("tasks/done") == [task["id"]]

            console.press("1")
            handoff = {"task": "Sum up", "context": "Tokens won", "deliverable": "A closeout"}
            await ada.call("session_new", session="auth", body="Tokens or cookies?")
            await bo.call("session_append", session="auth", body="Tokens", handoff=handoff)
            await ada.call("session_append", session="auth", body="Tokens it is", kind="closeout")
            await shown("Ready to close")

            held = await ada.call("send", to="bo", type="urgent", payload={"text": "Fix the build"})
            assert await bo.call("recv", match_type="urgent") == held
            bo.kill()
            await shown("Stuck message.*Fix the build")
        console.press("gr")
        await shown("Released “Fix the build”")
        assert project.ids("bo/processing") == []
        async with server(project.worktrees["bo"]) as bo:
            assert await bo.call("recv", match_type="urgent") == held


async def test_a_second_server_waits_for_the_first_to_go_and_then_takes_back_its_mail(project):
    by_cli, by_server = (mail.send(project.agent("ada"), "bo", {"n": n}) for n in (1, 2))
    assert project.json("bo", "recv") == by_cli.stored
    async with server(project.worktrees["bo"]) as first, server(project.worktrees["bo"]) as second:
        assert await first.call("recv") == by_server.stored
        for tool in ("recv", "try_recv"):
            assert "Another server is already receiving bo's mail." in await second.refusal(tool)
        assert (await second.call("send", to="ada"))["from"] == "bo"
        first.kill()
        await eventually(lambda: by_server.id in [f["id"] for f in project.json("ada", "status")["findings"]])
        assert await second.call("try_recv") == by_server.stored
        assert await second.call("try_recv") is None
    assert project.ids("bo/processing") == [by_cli.id, by_server.id]


async def test_a_server_with_no_worktree_is_bound_by_its_first_call_for_good(project):
    sessions.start(project.agent("ada"), "auth")
    async with server(project.repo) as unbound:
        assert "has no identity" in await unbound.refusal("send", to="bo")
        assert await unbound.call("session_read", session="auth") == []
        assert "operator is the human's" in await unbound.refusal("send", to="bo", actor="operator")
        assert "Did you mean cy?" in await unbound.refusal("send", to="bo", actor="cyy")
        assert (await unbound.call("send", to="bo", actor="cy"))["from"] == "cy"
        assert (await unbound.call("send", to="bo"))["from"] == "cy"
        assert await unbound.refusal("send", to="bo", actor="ada") == (
            "Identity conflict: the call names ada, but this server is cy's. "
            "Work as yourself, from your own worktree."
        )


async def test_the_registered_command_finds_the_fam_without_the_variables_that_init_had(repo, tmp_path):
    project = Project(repo, "ada:claude", env={"XDG_DATA_HOME": tmp_path / "data"})
    entry = json.loads((project.worktrees["ada"] / ".mcp.json").read_text())["mcpServers"]["famtui"]
    env = {"CLAUDE_PROJECT_DIR": project.worktrees["ada"], "PATH": os.defpath}
    async with server(tmp_path, env, [entry["command"], *entry["args"]]) as ada:
        me = await ada.call("whoami")
    assert (me["actor"], me["root"]) == ("ada", str(project.root))
    assert project.root.parent == tmp_path / "data" / "famtui"


async def test_the_watcher_wakes_a_blocked_recv_and_an_older_call_leaves_mail_to_a_newer(
    ada, bo, monkeypatch
):
    monkeypatch.setattr(waiting, "RECONCILE", 10 * PATIENCE)  # so that polling can't be what finds it
    with ExitStack() as cleanup:
        receiver, looks = Receiver(bo), []
        take = receiver.take
        monkeypatch.setattr(receiver, "take", lambda wanted: looks.append(found := take(wanted)) or found)
        doorbell = waiting.Doorbell(receiver, cleanup)
        older, newer = (asyncio.create_task(doorbell.receive(ANY, 10 * PATIENCE)) for _ in range(2))
        await eventually(lambda: len(looks) >= 2)
        for call in (newer, older):
            sent = mail.send(ada, "bo", {"text": "Wake up"})
            assert (await asyncio.wait_for(call, PATIENCE)).id == sent.id


async def test_a_held_mailbox_holds_up_only_the_calls_that_need_it(project):
    async with server(project.worktrees["bo"]) as bo:
        sent = mail.send(project.agent("ada"), "bo", {"text": "Hello"})
        with delivery.mailbox_lock(project.fam, "bo"):
            calls = [await bo.blocked() for _ in range(10)]
            assert (await bo.call("peek"))["id"] == sent.id
        done, pending = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
        assert [call.result()["id"] for call in done] == [sent.id]
        for call in pending:
            call.cancel()


async def test_calls_made_at_once_each_get_mail_that_is_waiting(ada, bo):
    sent = {mail.send(ada, "bo", {"text": "Hello"}).id for _ in range(5)}
    with ExitStack() as cleanup:
        doorbell = waiting.Doorbell(Receiver(bo), cleanup)
        taken = await asyncio.gather(*(doorbell.receive(ANY, 0) for _ in sent))
    assert {one and one.id for one in taken} == sent


async def test_a_recv_on_a_held_mailbox_gives_up_with_the_cause_and_a_cancelled_one_takes_nothing(
    fam, ada, bo, monkeypatch
):
    sent = mail.send(ada, "bo", {"text": "Hello"})
    with ExitStack() as cleanup:
        doorbell = waiting.Doorbell(Receiver(bo), cleanup)
        with delivery.mailbox_lock(fam, "bo"):
            with monkeypatch.context() as brief, pytest.raises(Refused, match="Another process has held"):
                brief.setattr(locks, "PATIENCE", 0.1)
                await doorbell.receive(ANY, PATIENCE)
            cancelled = asyncio.create_task(doorbell.receive(ANY, PATIENCE))
            await asyncio.sleep(0)
            cancelled.cancel()
            await asyncio.wait([cancelled])
        assert (await doorbell.receive(ANY, PATIENCE)).id == sent.id


@pytest.mark.parametrize(("ending", "code"), [("end of input", 0), ("interrupt", -signal.SIGINT)])
def test_a_server_ends_in_the_middle_of_a_recv(project, ending, code):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([EXECUTABLE, "serve"], cwd=project.worktrees["bo"], text=True, **pipes) as process:

        def say(**request):
            print(json.dumps({"jsonrpc": "2.0", **request}), file=process.stdin, flush=True)

        try:
            say(id=1, method="initialize", params=hello)
            assert json.loads(process.stdout.readline())["result"]["serverInfo"]["name"] == "famtui"
            say(method="notifications/initialized")
            print("not JSON", file=process.stdin)
            say(id=2, method="tools/call", params={"name": "recv", "arguments": {"timeout_s": 3600}})
            say(id=3, method="tools/call", params={"name": "whoami"})
            assert any(json.loads(line).get("id") == 3 for line in process.stdout)
            if ending == "interrupt":
                process.send_signal(signal.SIGINT)
            else:
                process.stdin.close()
            assert process.wait(PATIENCE) == code
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()


async def test_a_request_too_large_or_deep_is_refused_and_tools_that_only_read_say_so(repo):
    project, deep = Project(repo, "ada,bo"), {}
    for _ in range(150):
        deep = {"in": deep}
    async with server(project.worktrees["ada"]) as ada:
        assert "1 MiB" in await ada.refusal("send", to="bo", payload={"text": "x" * 9 * 2**20})
        assert "nested deeper" in await ada.refusal("send", to="bo", payload=deep)
        hints = {
            each.name: each.annotations and each.annotations.read_only_hint
            for each in (await ada.client.list_tools()).tools
        }
        assert [bool(hints[name]) for name in ("peek", "inbox", "recv", "send")] == [True, True, False, False]
