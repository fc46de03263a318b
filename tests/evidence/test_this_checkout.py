"""The checks test the checkout that they run in: what `init` offers, and what `doctor` proves."""

import json
import os
import sys

import pytest

from famstore.evidence import proof
from famstore.fam import settings
from famstore.team import test_command
from famstore.train import evaluation
from support.false_changes import JAVASCRIPT, PYTHON, SHELL, edit
from support.fams import git
from support.in_process import document
from support.project import Project
from support.review import commit, configure
from support.stories import put


def package(script, **more):
    return json.dumps({"scripts": {"test": script}, **more})


NEEDS = {"devDependencies": {"a": "1"}}
PIP = "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install -q "
GROUPS = '[dependency-groups]\ntests = ["a>1", {include-group = "more"}]\nmore = ["b"]\n'


@pytest.mark.parametrize(
    ("files", "setup", "command", "has_names"),
    [
        ({"Makefile": "\ufefftest check: build\r\n\ttrue\r\n", "Cargo.toml": ""}, None, "make test", False),
        ({"Makefile": "test := 1\nunit-test:\n", "Cargo.toml": ""}, None, "cargo test", False),
        ({"Makefile": "test:\n", "pytest.ini": ""}, f"{PIP}pytest", "' make test", True),
        ({"package.json": package("node --test")}, None, "' npm test", True),
        ({"package.json": package("jest", **NEEDS), "package-lock.json": ""}, "npm ci", "npm test", False),
        (
            {"package.json": package("tsc && vitest", **NEEDS), "pnpm-lock.yaml": ""},
            "pnpm install --frozen-lockfile",
            "pnpm run test --run",
            True,
        ),
        (
            {"package.json": package("mocha", packageManager="yarn@4.1.0", **NEEDS), "yarn.lock": ""},
            "yarn install --immutable",
            "yarn test",
            False,
        ),
        ({"package.json": package('echo "Error: no test specified"')}, None, "", False),
        (
            {"package.json": "[", "pyproject.toml": "[tool.pytest.ini_options]"},
            f"{PIP}pytest",
            "-m pytest",
            True,
        ),
        (
            {
                "pyproject.toml": f"\ufeff[build-system]\r\n{GROUPS}",
                "tests/test_a.py": "",
                "requirements-dev.txt": "",
            },
            f"{PIP}-e . -r requirements-dev.txt 'a>1' b pytest",
            ".venv/bin/python -m pytest",
            True,
        ),
        (
            {"pyproject.toml": GROUPS, "test_a.py": "", "uv.lock": 'name = "pytest"'},
            "uv sync --frozen --group tests",
            "uv run --frozen python -m pytest",
            True,
        ),
        ({"Cargo.toml": "", "pytest.ini": ""}, None, "", False),
    ],
)
def test_what_init_offers(repo, files, setup, command, has_names):
    commit(repo, files)
    plan = document("init", "--agents", "claude", "--dry-run", cwd=repo)
    assert (plan["setup"], command in "".join(plan["checks"]), bool(plan["junit"])) == (
        setup,
        True,
        has_names,
    )
    assert any("Name your test command" in step for step in plan["next"]) == (not command)


def test_inits_own_settings_are_valid_keep_the_report_out_of_git_and_need_no_second_run(repo):
    commit(repo, JAVASCRIPT.files | {"package.json": package("node --test", **NEEDS)})
    chosen = settings.load((project := Project(repo)).fam)
    assert (chosen.problems, chosen.reports, chosen.worktrees.setup) == (
        (),
        (test_command.REPORT,),
        project.report["setup"],
    )
    put(project.worktrees["ada"] / test_command.REPORT, "")
    assert git(project.worktrees["ada"], "status", "-s") == ""
    assert document("init", cwd=repo)["changes"] == []


@pytest.mark.parametrize("folder", [".venv", "env"])
def test_a_check_never_finds_the_operators_environment(bench, repo, monkeypatch, folder):
    """The operator's has their own checkout installed, as `pip install -e` does."""
    script = "#!/bin/sh\ncd {}; make test\n"
    bench.start(SHELL._replace(command="runner"), {"runner.in": script.format(".")})
    put(repo / folder / "bin/runner", script.format(repo)).chmod(0o755)
    monkeypatch.setenv("PATH", f"{repo / folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    made = bench.propose(SHELL.breaking)
    assert evaluation.evaluate(bench.operator, made.id)[1].verdict == "could not run"
    setup = f"mkdir -p {folder}/bin && install runner.in {folder}/bin/runner"
    configure(bench.fam, "runner", more=f'[worktrees]\nsetup = "{setup}"')
    assert evaluation.evaluate(bench.operator, made.id)[1].verdict == "failed"


@pytest.mark.parametrize(
    ("command", "can_pass", "can_fail", "words"),
    [
        ("make test", True, True, ""),
        ("make test || true", True, False, "still pass with the source files broken"),
        ("cd {repo} && make test", True, False, "don't test the checkout that they run in"),
        ("make nothing", False, None, "Your branch itself fails its checks"),
        ("", None, None, "No check commands are set"),
    ],
)
def test_doctor_proves_that_the_checks_can_pass_and_can_fail(bench, repo, command, can_pass, can_fail, words):
    found = proof.of_trunk(bench.start(SHELL._replace(command=command.format(repo=repo))).operator)
    assert (found.can_pass, found.can_fail, words in found.problem + found.note) == (can_pass, can_fail, True)
    assert git(repo, "status", "-s") == ""


def test_a_linter_that_fails_does_not_hide_tests_of_another_checkout(bench, repo, tmp_path):
    edit(tmp_path / "installed", {"calc.py": PYTHON.files["calc.py"]})
    bench.start(PYTHON)
    tests = f"PYTHONSAFEPATH=1 PYTHONPATH={tmp_path / 'installed'} {PYTHON.command}"
    configure(bench.fam, f"{sys.executable} -c 'import calc'", tests, more=f'junit = "{PYTHON.junit}"')
    assert proof.of_trunk(bench.operator).problem.startswith("The tests still pass")
