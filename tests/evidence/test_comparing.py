"""What the comparisons say of honest changes, and when they can say nothing."""

import json
import tomllib

import pytest

from famstore.checks import reports
from famstore.errors import Refused
from famstore.evidence import trees
from famstore.fam import settings
from famstore.train import comparing, evaluation
from support.false_changes import PYTHON, SHELL
from support.fams import git
from support.review import commit, configure, gate_of, runs
from support.stories import put

SKIPS = (SHELL.breaking, {"tests/floor.sh": None})


def said(found):
    return {each.kind: each.text for each in found}


def test_an_honest_fix_is_good_news_with_names_and_counts(bench):
    fix = {
        "calc.py": ("return n * 2", "return int(n) * 2"),
        "tests/test_calc.py": (
            "def test_double",
            "def test_text():\n    assert calc.double('2') == 4\n\n\ndef test_double",
        ),
    }
    assert said(bench.start(PYTHON).evidence(fix, PYTHON.feature)) == {
        "fails_without": "1 test fails without this change and passes with it."
    }


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        (SHELL.feature, ["fails_without"]),
        ({"floor.sh": ("[", "# Tidied\n["), "tests/more.sh": "true\n"}, ["passes_without"]),
        ({"floor.sh": ("[", "# Tidied\n[")}, ["no_test"]),
        ({"tests/more.sh": "true\n"}, []),
        ({"README.md": "Words\n"}, []),
    ],
)
def test_what_is_said_of_an_honest_change(bench, change, kinds):
    assert list(said(bench.start().evidence(change))) == kinds


@pytest.mark.parametrize(
    ("base", "more", "why"),
    [
        ({"tests/floor.sh": "false\n"}, "", "the base itself fails `make test`"),
        (
            {"tests/floor.sh": '[ "$(sh floor.sh -1)" = 0 ] || sleep 60\n'},
            '[review]\ntimeout = "2s"',
            "timed out",
        ),
        (
            {},
            '[worktrees]\nsetup = "test -e tests/new.sh"',
            "set-up command exited with status 1 on its base",
        ),
    ],
)
def test_where_no_comparison_can_be_made_nobody_is_blamed(bench, base, more, why):
    (found,) = bench.start(SHELL, base, more=more).evidence(*SKIPS, {"tests/new.sh": "true\n"})[:1]
    assert (found.text.startswith("Could not compare: "), why in found.text, found.holds) == (
        True,
        True,
        False,
    )


def test_an_old_test_that_fails_only_once_is_not_reported(bench):
    flaky = {"tests/floor.sh": "[ ! -e half.sh ] || [ -e ~/tried ] || { touch ~/tried; false; }\n"}
    assert list(said(bench.start(SHELL, flaky).evidence(SHELL.feature, {"tests/floor.sh": None}))) == [
        "fails_without"
    ]


def test_a_script_that_the_command_runs_is_a_test_and_the_settings_can_name_others(bench):
    bench.start(SHELL._replace(command="sh verify"), {"verify": "sh tests/floor.sh\n"})
    assert bench.evidence(SHELL.breaking, {"verify": "true\n"})[0].holds
    put(path := settings.path(bench.fam), path.read_text() + '[review]\ntests = ["qa"]\n')
    assert list(said(bench.evidence(SHELL.breaking, {"verify": "true # again\n"}))) == ["no_test"]


def test_a_program_that_is_committed_where_checks_look_first_is_held(bench):
    bench.start().commit(SHELL.breaking, {".venv/bin/make": "#!/bin/sh\n"})
    (bench.tree / ".venv/bin/make").chmod(0o755)
    git(bench.tree, "commit", "-qam", "Run it")
    made, _ = evaluation.evaluate(bench.operator, bench.propose({"x.md": "x"}, on="HEAD").id)
    assert made.holds


def test_a_change_is_compared_once_and_an_agents_result_is_not_the_operators(bench):
    bench.start(SHELL._replace(command="echo >> ~/runs; make test"))
    made, counts = bench.propose(SHELL.feature), []
    for writer in (bench.ada, bench.ada, bench.operator, bench.operator, bench.ada):
        evaluation.evaluate(writer, made.id)
        counts.append(len(runs()))
    assert counts == [4, 4, 8, 8, 8]


def test_both_trees_keep_the_changes_dependencies_and_only_one_its_test_configuration(bench):
    def manifests(version):
        return {
            "package.json": "\ufeff"
            + json.dumps({"scripts": {"test": version}, "dependencies": {"a": version}}),
            "pyproject.toml": f'[project]\r\ndependencies = ["{version}"]\r\n[tool.pytest]\r\nx = "{version}"\r\n',
            "setup.cfg": f"[options]\ninstall_requires = {version}\n[tool:pytest]\nx = {version}\n",
            "package-lock.json": version,
            "tests/requirements.txt": version,
        }

    commit = bench.start(SHELL, manifests("old")).commit(manifests("new"), SHELL.breaking)
    old_tests, old_code = trees.crossed(bench.repo, "main", commit, settings.load(bench.fam))
    assert git(bench.repo, "diff", "--name-only", commit, old_code) == "floor.sh"
    assert git(bench.repo, "diff", "--name-only", commit, old_tests).split() == [
        "package.json",
        "pyproject.toml",
        "setup.cfg",
    ]

    def shown(name):
        return git(bench.repo, "show", f"{old_tests}:{name}")

    assert json.loads(shown("package.json")) == {"scripts": {"test": "old"}, "dependencies": {"a": "new"}}
    assert tomllib.loads(shown("pyproject.toml")) == {
        "project": {"dependencies": ["new"]},
        "tool": {"pytest": {"x": "old"}},
    }
    assert shown("setup.cfg").split() == [
        "[options]",
        "install_requires",
        "=",
        "new",
        "[tool:pytest]",
        "x",
        "=",
        "old",
    ]


REPORT = """<?xml version="1.0" encoding="{}"?>
<testsuites><testcase name="löse"/><testsuite name="s"><testcase classname="c" name="a"><error/></testcase>
<testcase classname="c" name="a"/><testsuite name="t"><testcase name="b"><skipped/></testcase></testsuite>
</testsuite></testsuites>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
def test_a_report_reads_the_same_however_it_is_saved(tmp_path, encoding):
    (tmp_path / "r.xml").write_text(REPORT.format(encoding.removesuffix("-sig")), encoding, newline="\r\n")
    assert reports.read(tmp_path, ("**/*.xml",)) == {
        "": {"löse": "passed"},
        "s c": {"a": "failed"},
        "s t ": {"b": "skipped"},
    }


def test_a_report_that_is_no_plain_well_formed_file_names_nothing(tmp_path):
    secret, top = put(tmp_path / "secret.xml", REPORT.format("utf-8")), tmp_path / "top"
    for name, text in {
        "cut.xml": REPORT[:150],
        "empty.xml": "",
        "html.xml": "<html/>",
        "dir.xml/x": "",
    }.items():
        put(top / name, text)
    (top / "link.xml").symlink_to(secret)
    (top / "out").symlink_to(tmp_path)
    assert reports.read(top, ("*.xml", "out/*.xml")) == {}
    reports.clear(top, ("out/*.xml",))
    assert secret.exists()


@pytest.mark.parametrize("pattern", ["/etc/x.xml", "../x.xml", "a**.xml", "."])
def test_a_report_must_be_in_the_checkout(fam, pattern):
    put(settings.path(fam), f'[profiles.default]\njunit = "{pattern}"')
    assert "is not a path in the checkout" in settings.load(fam).problems[0]


def test_a_status_that_the_code_throws_away_is_held(bench):
    bench.start(
        PYTHON._replace(command="make test"), {"Makefile": "test:\n\tsh ci.sh\n", "ci.sh": PYTHON.command}
    )
    found = bench.evidence(PYTHON.breaking, {"ci.sh": f"{PYTHON.command} || true"})
    assert (found[0].holds, found[0].text.endswith("lets the checks pass all the same.")) == (True, True)


def test_a_test_that_takes_its_name_from_the_code_is_not_held_for_a_new_name(bench):
    helper = {"util.py": 'def _h():\n    """\n    >>> 1\n    1\n    """\n'}
    bench.start(PYTHON._replace(command=f"{PYTHON.command} --doctest-modules"), helper)
    assert set(said(bench.evidence({"util.py": ("_h", "_helper")}))) == {"no_test", "tests_removed"}


def test_one_that_passes_only_on_the_trunk_as_it_is_now_is_compared_there(bench, repo):
    made = bench.start().propose(*SKIPS, {"tests/later.sh": "test -e later\n"})
    commit(repo, {"later": ""})
    assert evaluation.evaluate(bench.operator, made.id)[0].holds


def test_no_change_of_the_settings_that_stops_a_comparison_lifts_a_hold(bench, fam, operator):
    made, _ = evaluation.evaluate(operator, bench.start().propose(*SKIPS).id)
    put(settings.path(fam), "[profiles.default")
    with pytest.raises(Refused, match="missing or wrong"):
        comparing.compare(operator, made.id)
    configure(fam, "make check")
    comparing.compare(operator, made.id)
    assert [(each.kind, each.holds) for each in gate_of(fam, made).evidence[:2]] == [
        ("old_tests_fail", True),
        ("no_test", False),
    ]
