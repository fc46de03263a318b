"""The agents' commands, as separate processes, and who each process is."""

import json
import os
import subprocess

from famstore import mail, tasks
from support.fams import contents, git_repo
from support.project import Project, reported
from support.terminal import EXECUTABLE, PATIENCE, Terminal, famtui


def test_a_request_is_received_answered_and_acked(project):
    assert project.json("bo", "recv", code=3) is None
    args = ("bo", "-", "--cc", "cy", "--type", "review", "--payload", '{"pr": 7}', "--expires", "2h")
    ask = project.json("ada", "send", *args, input="Review\nthe parser\n")
    id = ask["id"][:8]
    assert ask["payload"] == {"pr": 7, "text": "Review\nthe parser"}
    assert project.json("bo", "wait", "--timeout", "1d") == ask  # it was there before the wait began
    assert project.json("bo", "wait", "--from", "cy", "--timeout", "0.05", code=3) is None
    assert project.json("bo", "peek", "--type", "review") == ask
    assert project.json("bo", "inbox")["new"] == [ask["id"]]
    assert project.run("bo", "recv").stdout.endswith(
        f'reserved\n    Review\n    the parser\n    {{"pr":7}}\nWhen it is handled: famtui ack {id}\n'
    )
    assert project.run("bo", "nack", id).stdout == f"{id} is unread again.\n"
    assert project.json("bo", "recv") == project.json("bo", "show", id) == ask
    assert project.json("bo", "seen", id, code=3) == {"seen": False}
    reply = project.json("bo", "send", "ada", "Done", "--reply-to", id)
    assert project.json("bo", "ack", id, "--outcome", '"fine"')["outcome"] == "fine"
    assert project.json("bo", "seen", id) == {"seen": True}
    assert [one["id"] for one in project.json("cy", "thread", id)] == [ask["id"], reply["id"]]
    receipt = [line.split() for line in project.run("ada", "sent", "--unread").stdout.splitlines()]
    assert (receipt[0][0], receipt[1][:3], receipt[2]) == (
        id,
        ["bo", "acked", "reserved"],
        ["cy", "(cc)", "unread"],
    )


def test_a_task_goes_through_the_queue_and_a_group_is_kept(project):
    assert project.json("bo", "task", "claim", code=3) is None
    id = project.json("ada", "task", "post", "Build the wheels", "--for", "bo")["id"][:8]
    tasks.claim(project.agent("cy"), id, ttl=1e-6)
    assert project.run("bo", "task", "claim", "--for", "bo").stdout.startswith(
        f"Claimed task {id} for 10m.\nIt was swept from cy, who may have done part of it.\n\n"
        f"## The task, {id}\n> Build the wheels\n"
    )
    assert "now belongs to bo" in project.json("cy", "task", "heartbeat", id, code=1)["error"]
    assert project.json("bo", "task", "abandon", id, "--reason", "Later")["status"] == "open"
    assert project.json("ada", "task", "claim", id)["abandoned_reason"] == "Later"
    assert project.json("ada", "task", "sweep") == {"swept": []}
    assert project.json("ada", "task", "complete", id, "Built")["result"] == {"text": "Built"}
    assert project.run("bo", "task", "list").stdout == f"{id}  done  ada  Build the wheels (added by ada)\n"

    assert project.run("ada", "group", "set", "leads", "bo,cy").stdout == "@leads is bo, cy.\n"
    assert project.json("bo", "group", "list") == {"leads": ["bo", "cy"]}
    assert project.run("ada", "group", "remove", "@leads").stdout == "Removed @leads.\n"


def test_bad_input_is_refused_whole_and_wrong_usage_is_told_apart(project):
    before = contents(project.root)
    for args, text, cause in [
        (("cy,bbo", "Hi"), "", "bbo is not on this fam's roster. Did you mean bo?"),
        (("tasks", "Hi"), "", "'tasks' is reserved"),
        (("../x", "Hi"), "", "not a valid actor name"),
        (("", "Hi"), "", "The message has no recipient."),
        (("bo", "-"), "\n", "The text is empty."),
        (("bo", "-"), "x" * 2**20, "limit of 1 MiB"),
        (("bo", "--payload", "-"), '{"a":' * 65 + "1" + "}" * 65, "limit of 64 levels"),
        (("bo", "--payload", "{'a': 1}"), "", "it is not JSON"),
        (("bo", "Hi", "--reply-to", "3f9c01ab"), "", "There is no message 3f9c01ab."),
    ]:
        assert cause in project.json("ada", "send", *args, input=text, code=1)["error"]
    for args in (("send", "bo"), ("recv", "--timeout", "soon"), ("send", "bo", "Hi", "--as", "cy")):
        assert project.run("ada", *args).returncode == 2
    assert contents(project.root) == before


def test_mail_that_recv_could_not_print_is_unread_again(project):
    sent = mail.send(project.agent("ada"), "bo", {"text": "Hi"})
    reading, writing = os.pipe()
    os.close(reading)
    streams = {"stdin": subprocess.DEVNULL, "stdout": writing, "stderr": subprocess.PIPE}
    done = subprocess.run([EXECUTABLE, "recv"], cwd=project.worktrees["bo"], timeout=PATIENCE, **streams)
    os.close(writing)
    assert (done.returncode, done.stderr, project.ids("bo/new")) == (1, b"", [sent.id])


def test_in_anothers_worktree_nothing_is_sent_or_taken_and_reads_say_why(project):
    mail.send(project.agent("cy"), "ada,bo", {"text": "Hi"})
    before, ada = contents(project.root), {"env": {"COLLAB_ACTOR": "ada"}}
    conflict = "Identity conflict: this is bo's worktree, but this process was started as ada."
    for args in (("send", "cy", "Hi"), ("recv",)):
        done = project.run("bo", *args, **ada)
        assert (done.returncode, done.stdout) == (1, "")
        assert done.stderr == f"famtui: {conflict} Work as yourself, from your own worktree.\n"
    assert project.run("bo", "whoami", **ada).stdout.startswith(f"!! {conflict}")
    assert project.json("bo", "whoami", **ada)["conflict"] == conflict
    read = project.run("bo", "inbox", "--json", **ada)
    assert (json.loads(read.stdout)["actor"], read.stderr) == ("ada", f"famtui: {conflict}\n")
    assert contents(project.root) == before


def test_a_conversation_stays_who_it_first_wrote_as(project):
    talk = {"env": {"CLAUDE_CODE_SESSION_ID": "7c1e"}}
    project.json("bo", "send", "nobody", "A refused write binds nothing", code=1, **talk)
    project.json("ada", "send", "cy", "Hi", **talk)
    refusal = project.json("bo", "send", "cy", "Hi", code=1, **talk)
    assert (
        refusal["cause"]
        == "Identity conflict: this is bo's worktree, but this conversation has written as ada."
    )
    assert reported("send", "cy", "Hi", cwd=project.repo, **talk)["from"] == "ada"


def test_a_conversation_id_that_the_operators_shell_carries_binds_nobody(project):
    stray = {"CLAUDE_CODE_SESSION_ID": "7c1e"}
    project.json("ada", "send", "operator", "Hi", env=stray)
    markers = {"ada": {"GEMINI_CLI": 1}, "bo": {"CODEX_THREAD_ID": "01a2"}, "cy": {"OPENCODE": 1}}
    for actor, marker in markers.items():
        assert project.json(actor, "send", "operator", "Hi", env=stray | marker)["from"] == actor
    with Terminal("send", "bo", "Hi", cwd=project.repo, env=stray) as terminal:
        assert terminal.finish() == 0
    assert mail.receive(project.agent("bo")).sender == "operator"
    inside_claude = stray | {"CLAUDE_CODE_CHILD_SESSION": 1, "CODEX_THREAD_ID": "77b0"}
    assert "Identity conflict" in project.json("bo", "send", "cy", "Hi", env=inside_claude, code=1)["cause"]


def test_a_person_writes_as_operator_except_in_an_agents_worktree(project):
    with Terminal("send", "bo", "Hi", cwd=project.worktrees["ada"]) as terminal:
        assert terminal.finish() == 1
        assert "the author could be ada or the operator" in terminal.text
    assert project.ids("bo/new") == []
    for place, env, author in [
        (project.repo, {}, "operator"),
        (project.worktrees["ada"], {"GEMINI_CLI": 1}, "ada"),
    ]:
        with Terminal("send", "bo", "Hi", cwd=place, env=env) as terminal:
            assert terminal.finish() == 0
        assert mail.receive(project.agent("bo")).sender == author


def test_root_and_actor_are_the_same_deep_inside_through_a_link_and_with_spaces(tmp_path):
    project = Project(git_repo(tmp_path / "my work" / "café app"), "ada")
    deep = project.worktrees["ada"] / "src" / "deep"
    deep.mkdir(parents=True)
    (tmp_path / "wt-bo").symlink_to(deep)
    for place in (deep, tmp_path / "wt-bo"):
        me = reported("whoami", cwd=place, env={"PWD": place})
        assert (me["actor"], me["root"]) == ("ada", str(project.root))


def test_bash_completes_commands_and_the_fams_names(project):
    def completed(*words, cwd=project.repo):
        script = famtui("completion", "bash").stdout + (
            'COMP_WORDS=(famtui "$@"); COMP_CWORD=$#; _famtui_completion "$0"; echo "${COMPREPLY[@]}"'
        )
        done = subprocess.run(
            ["bash", "-c", script, EXECUTABLE, *words], cwd=cwd, capture_output=True, text=True
        )
        assert done.stderr == ""
        return done.stdout.split()

    assert completed("task", "cl") == ["claim"]
    assert completed("send", "ada,b") == ["ada,bo"]
    assert completed("send", "b", cwd=project.repo.parent) == []
