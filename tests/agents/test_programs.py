"""What init writes for each agent program, and what it leaves of the user's own files."""

import json
import re
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from famtui.programs.config_edit import merge_json, merge_toml
from support.fams import contents, git
from support.in_process import document
from support.project import Project
from support.stories import put
from support.terminal import EXECUTABLE

COMMAND = {"command": EXECUTABLE, "args": ["serve"]}


def test_each_program_gets_the_server_and_its_tools_and_no_identity(repo):
    project = Project(repo, "zora:claude,yuri:codex,xena:gemini")
    zora, yuri, xena = project.worktrees.values()
    own = project.root / ".famtui"

    assert json.loads((zora / ".mcp.json").read_text())["mcpServers"]["famtui"].items() >= COMMAND.items()
    claude = json.loads((zora / ".claude/settings.json").read_text())
    assert claude["enabledMcpjsonServers"] == ["famtui"]
    assert "mcp__famtui__*" in claude["permissions"]["allow"]
    assert claude["sandbox"]["filesystem"]["allowWrite"] == [str(project.root), str(own)]
    assert str(own / "settings.toml") in claude["sandbox"]["filesystem"]["denyWrite"]

    codex = tomllib.loads((yuri / ".codex/config.toml").read_text())
    assert (
        codex["mcp_servers"]["famtui"].items()
        >= (COMMAND | {"default_tools_approval_mode": "approve"}).items()
    )

    gemini = json.loads((xena / ".gemini/settings.json").read_text())
    assert gemini["mcpServers"]["famtui"].items() >= (COMMAND | {"trust": True}).items()
    assert str(project.root) not in repr([codex, gemini])

    for place in (repo, zora, yuri, xena):
        assert git(place, "status", "--porcelain") == ""
        for name in git(place, "ls-files", "--others").splitlines():
            assert not re.search("zora|yuri|xena|COLLAB_", (place / name).read_text())


def test_a_file_that_a_checkout_hook_puts_in_a_new_worktree_is_merged_into(repo):
    hook = """#!/bin/sh\necho '{"mcpServers": {"db": {}}}' > .mcp.json\n"""
    put(repo / ".git/hooks/post-checkout", hook).chmod(0o755)
    merged = Project(repo, "claude").worktrees["claude"] / ".mcp.json"
    assert list(json.loads(merged.read_text())["mcpServers"]) == ["db", "famtui"]


def test_a_linked_private_file_saved_on_windows_stays_all_three(repo, tmp_path):
    real = put(tmp_path / "dotfiles/mcp.json", '\ufeff{\r\n  "é": 1\r\n}\r\n')
    real.chmod(0o600)
    (repo / ".mcp.json").symlink_to(real)
    document("init", "--agents", "claude", cwd=repo)
    assert real.read_bytes().startswith('\ufeff{\r\n  "é": 1,\r\n  "mcpServers": {\r\n'.encode())
    assert ((repo / ".mcp.json").is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".mcp.json", '{"mcpServers": {},}', "it is not JSON"),
        (".mcp.json", '{"mcpServers": []}', "mcpServers is not a table of keys"),
        (".gemini/settings.json", "{} /* open", "it is not JSON"),
        (".codex/config.toml", "[mcp_servers\n", "it is not TOML"),
    ],
)
def test_a_file_that_cannot_be_merged_into_stops_init_before_any_change(repo, tmp_path, name, text, cause):
    put(repo / name, text)
    before = contents(tmp_path)
    refusal = document("init", "--agents", "claude,codex,gemini", code=1, cwd=repo)
    assert f"{name}: {cause}" in refusal["error"]
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { db = { command = "db" } }\n',
        'mcp_servers.db.command = "db"\nmodel = "o3"\n',
        'mcp_servers.db.command = "db"\nmcp_servers.db.cwd = "/"\nsandbox.net = true\nmodel = "o3"',
        '[mcp_servers.db]\ncommand = "db"\n[other]\nx = 1\n[mcp_servers.db.env]\nA = "1"',
        '[mcp_servers]\ndb.command = "db"\n[sandbox]\nroots = [\n  "/a", # first\n]\n',
    ],
)
def test_toml_in_any_layout_gains_our_entries_and_keeps_its_own(text):
    wanted = {"mcp_servers": {"famtui": {"command": "famtui"}}, "sandbox": {"roots": ["/fam"]}}
    expected = tomllib.loads(text)
    expected["mcp_servers"] |= wanted["mcp_servers"]
    expected.setdefault("sandbox", {}).setdefault("roots", []).append("/fam")
    merged = merge_toml(text, wanted)
    assert tomllib.loads(merged) == expected
    assert merge_toml(merged, wanted) == merged


TEXT = st.text('a"\\/*{}[],: \né', max_size=6)
VALUES = st.recursive(
    TEXT | st.integers() | st.none(), lambda v: st.lists(v) | st.dictionaries(TEXT, v), max_leaves=5
)


@settings(database=None, deadline=None, max_examples=50)
@given(st.dictionaries(TEXT, VALUES, max_size=3), st.sampled_from([None, 0, 2, "\t"]))
def test_json_in_any_layout_gains_our_entries_and_keeps_its_own(theirs, indent):
    text = json.dumps({"servers": theirs, **theirs}, indent=indent, ensure_ascii=False)
    merged = merge_json(text, {"servers": {"famtui": [1]}}, comments=True)
    assert json.loads(merged) == {"servers": theirs | {"famtui": [1]}, **theirs}
