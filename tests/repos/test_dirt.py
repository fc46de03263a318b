"""What `init` writes for agent programs changes no tracked file, and hides none of the user's."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from famstore.team.worktrees import Workplace
from famtui.harness import programs
from famtui.harness.merging import merge_json, read_json, unmerge_json
from famtui.harness.site import Site
from support.awkward import AGENT_SETTINGS
from support.fams import git
from support.project import Project, reported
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
    problems = [one for agent in reported("doctor", code=1, cwd=repo)["agents"] for one in agent["problems"]]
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
    assert reported("init", cwd=repo)["changes"] == []


def as_released(project):
    """What earlier releases did: merge into every file, and exclude the new ones in every checkout."""
    repo, common_dir = project.repo, project.repo / ".git"
    for name, top in project.worktrees.items():
        site = Site(project.fam, Workplace(top, common_dir), Workplace(repo, common_dir))
        for config in programs.load(name).configs(site):
            if not (config.instead and config.place.is_tracked(config.path)):
                path = config.place.top / config.path
                put(path, config.merged(path.read_text() if path.exists() else ""))
    for path in common_dir.glob("famtui/*"):
        path.unlink()
    ours = "".join(f"/{name}\n" for name in (*AGENT_SETTINGS, ".claude/settings.local.json"))
    put(common_dir / "info/exclude", f"mine.txt\n# famtui init\n{ours}/later\n")


def test_init_takes_out_of_tracked_files_what_it_once_put_in_and_keeps_other_edits(repo):
    commit(repo, AGENT_SETTINGS)
    as_released(project := Project(repo, ALL))
    claude, codex, gemini = project.worktrees.values()
    git(claude, "add", ".mcp.json")
    put(path := codex / ".codex/config.toml", path.read_text().replace('"o3"', '"o4"'))
    assert (
        "has paths of this machine in it" in reported("doctor", code=1, cwd=repo)["agents"][0]["problems"][0]
    )
    assert (
        sum(change["tracked"] for change in reported("init", cwd=repo)["changes"]) == 5
    )  # one is staged too
    assert [shown(top) for top in (repo, claude, gemini, codex)] == [[], [], [], [" M .codex/config.toml"]]
    assert tomllib.loads(path.read_text()) == {"model": "o4", "mcp_servers": {"db": {"command": "db"}}}
    assert reported("init", cwd=repo)["changes"] == []


def test_init_shows_again_the_files_of_the_operators_that_it_once_hid(repo):
    put(repo / ".claude/settings.json", DENY)
    as_released(project := Project(repo, ALL))
    assert shown(repo) == []
    reported("init", cwd=repo)
    assert [shown(top) for top in (repo, *project.worktrees.values())] == [
        ["?? .claude/settings.json"],
        [],
        [],
        [],
    ]
    assert (repo / ".git/info/exclude").read_text() == "mine.txt\n# famtui init\n/.codex/hooks.json\n/later\n"
    assert EXECUTABLE in (project.worktrees["claude"] / ".mcp.json").read_text()
    assert reported("init", cwd=repo)["changes"] == []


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
    assert unmerge_json(merged, wanted, original) == original
    edited = json.loads(merged) | {"allow": ["ours", "mine"][:: 1 if ours_first else -1]}
    left = unmerge_json(json.dumps(edited, indent=indent), wanted, original)
    assert json.loads(left) == json.loads(original) | {"allow": ["mine"]}


@pytest.mark.parametrize("name", AGENT_SETTINGS)
def test_with_no_worktree_the_operators_own_file_gets_no_path(repo, name):
    put(repo / name, AGENT_SETTINGS[name])
    reported("init", "--agents", ALL, cwd=repo)
    assert (shown(repo), EXECUTABLE in (repo / name).read_text()) == ([f"?? {name}"], False)
    assert reported("init", cwd=repo)["changes"] == []


def test_what_was_written_for_an_agents_last_program_stays_ignored(repo):
    tree = Project(repo, "ada:claude").worktrees["ada"]
    reported("init", "--agents", "ada:codex", cwd=repo)
    assert ((tree / ".mcp.json").exists(), shown(tree)) == (True, [])


def test_a_path_is_taken_out_of_what_is_staged_and_the_rest_stays_unstaged(repo):
    commit(repo, {".mcp.json": '{"mcpServers": {}}\n'})
    tree = Project(repo, "ada:claude").worktrees["ada"]
    servers = {"famtui": {"command": "/opt/bin/famtui", "args": ["serve"]}, "db": {"command": "db"}}
    put(tree / ".mcp.json", json.dumps({"mcpServers": servers}))
    git(tree, "add", ".mcp.json")
    put(tree / ".mcp.json", json.dumps({"mcpServers": servers | {"web": {"command": "web"}}}))
    reported("init", cwd=repo)
    versions = (git(tree, "show", ":.mcp.json"), (tree / ".mcp.json").read_text())
    assert [list(json.loads(text)["mcpServers"]) for text in versions] == [["db"], ["db", "web"]]
