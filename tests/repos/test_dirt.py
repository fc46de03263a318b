"""What `init` writes for agent programs changes no tracked file, and hides none of the user's."""

import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from famstore.fam.handles import stand_in_operator
from famstore.oversight.actions import proposing
from famstore.proposals import logs
from famtui.programs.config_edit import merge_json, read_json, unmerge_json
from support.awkward import AGENT_SETTINGS
from support.fams import git
from support.in_process import document
from support.loops import loop_of, tell
from support.project import Project
from support.review import commit
from support.stories import put
from support.terminal import EXECUTABLE

ALL = "claude,codex,gemini"
RULES = ["Read(./.env)", "Bash(curl *)"]
DENY = json.dumps({"permissions": {"deny": RULES}})


def shown(top):
    return git(top, "status", "--porcelain", "-uall").splitlines()


def test_tracked_files_are_left_alone_and_the_step_for_use_by_hand_is_named(repo):
    commit(repo, AGENT_SETTINGS)
    project = Project(repo, ALL)
    assert [shown(top) for top in (repo, *project.worktrees.values())] == [[]] * 4
    steps = [step for step in project.report["next"] if "by hand too" in step]
    assert any(step.startswith("Git tracks .codex/hooks.json") for step in project.report["next"])
    assert [step.partition("by hand too: ")[2].split()[:3] for step in steps] == [
        [name, "mcp", "add"] for name in ALL.split(",")
    ]
    assert read_json((repo / ".claude/settings.local.json").read_text())["enabledMcpjsonServers"] == [
        "famtui"
    ]
    problems = [one for agent in document("doctor", code=1, cwd=repo)["agents"] for one in agent["problems"]]
    assert [problem[:21] for problem in problems] == ["Run `gemini` once in "]


def test_a_tracked_link_is_not_written_through(repo):
    (repo / ".gemini").symlink_to("config")
    git(repo, "add", ".gemini")
    commit(repo, {"config/settings.json": "{}\n"})
    assert shown(Project(repo, "gemini").worktrees["gemini"]) == []


def test_the_operators_untracked_files_stay_visible_and_their_deny_rules_reach_the_agent(repo):
    put(Path.home() / ".config/git/ignore", "*.swp\n")
    put(repo / ".claude/settings.json", DENY)
    hooks = put(repo / ".codex/hooks.json", "{}")
    project = Project(repo, ALL)
    put(repo / ".mcp.json", "{}")  # made after init
    assert shown(repo) == ["?? .claude/settings.json", "?? .codex/hooks.json", "?? .mcp.json"]
    assert (repo / ".claude/settings.json").read_text() == DENY
    assert json.loads(hooks.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"] == "famtui hook"
    tree = project.worktrees["claude"]
    put(tree / "notes.swp", "")
    assert [shown(top) for top in project.worktrees.values()] == [[]] * 3
    assert json.loads((tree / ".claude/settings.json").read_text())["permissions"]["deny"] == RULES
    assert document("init", cwd=repo)["changes"] == []


@pytest.mark.parametrize("name", AGENT_SETTINGS)
def test_an_agents_edit_of_a_tracked_settings_file_is_work_like_any_other(repo, name):
    commit(repo, AGENT_SETTINGS)
    project = Project(repo, "claude,codex")
    for actor, tree in project.worktrees.items():
        put(tree / name, f"{AGENT_SETTINGS[name]}\n\n" if actor == "claude" else "\n")
    found = document("status", cwd=repo)["findings"]
    assert sorted((row["kind"], row["actor"]) for row in found) == [
        ("file_overlap", "claude"),
        ("unproposed_work", "claude"),
        ("unproposed_work", "codex"),
    ]
    proposing.propose(stand_in_operator(project.fam), "claude").proceed()
    (made,) = logs.every(project.fam)
    assert (made.revision.paths, shown(project.worktrees["claude"])) == ((name,), [])


def test_a_file_of_famtuis_that_the_operator_adds_to_is_shown_again_with_no_path_in_it(repo):
    document("init", "--agents", "claude", cwd=repo)
    path = repo / ".claude/settings.json"
    put(path, json.dumps(json.loads(path.read_text()) | {"model": "theirs"}))
    assert (shown(repo), EXECUTABLE in path.read_text()) == ([], True)
    document("init", cwd=repo)
    assert (shown(repo), json.loads(path.read_text())) == (["?? .claude/settings.json"], {"model": "theirs"})
    assert document("init", cwd=repo)["changes"] == []


KEYS = st.text('a"\\/*{}[],: é', max_size=4)


@settings(database=None, deadline=None, max_examples=60)
@given(
    st.dictionaries(KEYS, st.integers() | st.lists(KEYS), max_size=3),
    st.sampled_from([None, 2]),
    st.booleans(),
)
def test_our_entries_come_out_of_any_json_and_later_edits_stay(theirs, indent, ours_first):
    wanted = {"servers": {"famtui": {"command": "/bin/famtui"}}, "allow": ["ours"]}
    original = json.dumps({"servers": theirs, **theirs}, indent=indent)
    merged = merge_json(original, wanted)
    left_alone = {
        key: value for key, value in json.loads(original).items() if (key, value) != ("servers", {})
    }
    assert json.loads(unmerge_json(merged, wanted)) == left_alone
    edited = json.loads(merged) | {"allow": ["ours", "mine"][:: 1 if ours_first else -1]}
    left = unmerge_json(json.dumps(edited, indent=indent), wanted)
    assert json.loads(left) == left_alone | {"allow": ["mine"]}


@pytest.mark.parametrize("name", AGENT_SETTINGS)
def test_with_no_worktree_the_operators_own_file_gets_no_path(repo, name):
    put(repo / name, AGENT_SETTINGS[name])
    document("init", "--agents", ALL, cwd=repo)
    assert (shown(repo), EXECUTABLE in (repo / name).read_text()) == ([f"?? {name}"], False)
    assert document("init", cwd=repo)["changes"] == []


def test_what_was_written_for_an_agents_last_program_stays_ignored(repo):
    tree = Project(repo, "ada:claude").worktrees["ada"]
    document("init", "--agents", "ada:codex", cwd=repo)
    assert ((tree / ".mcp.json").exists(), shown(tree)) == (True, [])


@pytest.mark.parametrize("by_hand", [False, True])
def test_what_the_user_comes_to_ignore_after_init_is_ignored_when_an_agent_next_works(repo, by_hand):
    put(Path.home() / ".config/git/ignore", "*.key\n")
    project = Project(repo, "claude,codex")
    put((tree := project.worktrees["claude"]) / "prod.env", "KEY=1\n")
    put(tree / "prod.key", "")
    put(Path.home() / ".config/git/ignore", "*.env\n")
    assert shown(tree) == ["?? prod.env"]
    if by_hand:
        event = {"hook_event_name": "SessionStart", "session_id": "one", "cwd": str(tree)}
        subprocess.run([EXECUTABLE, "hook"], cwd=tree, input=json.dumps(event), text=True, check=True)
    else:
        tell(project.agent("codex"), "claude", "Go")
        with loop_of(project.agent("claude"), "true") as loop:
            assert loop.turn()
    assert shown(tree) == []
