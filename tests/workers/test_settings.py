"""Workers' settings, and a famtui that has no Dask."""

import subprocess
import sys

import pytest

from famstore.fam import settings
from famstore.oversight.actions import enlisting
from support.loops import configure
from support.plans import rows
from support.project import Project
from support.workers import check


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[workers.box]\nslots = 2", 'needs ssh = "me@host"'),
        ('[workers.box]\nssh = "-oProxyCommand=x"', "a host as ssh takes it"),
        ('[workers.box]\nssh = "-p 22 box"', "options go in"),
        ('[workers.box]\nssh = "me@box:22"', "A port"),
        ('worktrees.include_on = ["box"]', "which is no worker"),
        ('[cluster]\nscheduler = "tcp://box:8786"', "must be a TLS address"),
        ('[cluster]\nscheduler = "tls://box:8786"', "cluster needs tls"),
    ],
)
def test_a_wrong_one_is_named_and_not_used(fam, text, words):
    configure(fam, text)
    chosen = settings.load(fam)
    assert ([words in each for each in chosen.problems], chosen.has_workers) == ([True], False)


def test_without_dask_checks_run_here_and_a_row_says_what_to_install(repo, monkeypatch):
    monkeypatch.setattr(enlisting, "has_dask", lambda: False)
    configure((project := Project(repo)).fam, '[workers.box]\nssh = "box"')
    with enlisting.workers(project.fam, print) as said:
        assert (check(project, "true").worker, "'.[workers]'" in said[0]) == ("", True)
    assert [(kind, "'.[workers]'" in why) for kind, why in rows(project)] == [("workers_out", True)]


def test_nothing_else_imports_dask():
    modules = "famtui.night, famtui.cli.worker, famtui.console.app, famstore.checks.runner"
    asking = f"import sys, {modules}; sys.exit('dask' in sys.modules or 'distributed' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", asking]).returncode == 0
