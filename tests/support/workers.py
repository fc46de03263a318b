"""Fams whose checks run on stand-in boxes."""

from contextlib import contextmanager

from famstore.checks import runner
from famstore.checks.workers import installing, record
from famstore.fam import settings
from famstore.fam.handles import stand_in_operator
from famstore.oversight.actions import enlisting
from support.fams import git
from support.loops import wait_until

PATIENCE = 45


def add_settings(fam, text):
    with open(settings.path(fam), "a") as file:
        file.write(f"\n{text}\n")


def enlist(fam, box, slots=1):
    add_settings(fam, f'[workers.{box.name}]\nssh = "{box.name}"\nslots = {slots}')
    chosen = settings.load(fam).workers[box.name]
    installing.install(box.name, chosen, installing.look_at(box.name, chosen))
    return box


def workers(fam):
    return {each.name: each for each in record.read(fam, settings.load(fam)).shown}


def await_states(fam, **states):
    def are_so():
        return all(
            name in (now := workers(fam)) and now[name].state == state for name, state in states.items()
        )

    try:
        wait_until(are_so, PATIENCE)
    except AssertionError:
        raise AssertionError(workers(fam)) from None


@contextmanager
def serving(fam, **states):
    with enlisting.workers(fam, lambda line: None):
        await_states(fam, **states)
        yield


def check(project, command, commit="HEAD", **terms):
    """Gives its one result."""
    commit = git(project.repo, "rev-parse", commit)
    outcome = runner.run_checks(stand_in_operator(project.fam), commit, [command], None, again=True, **terms)
    assert not outcome.cause
    return outcome.results[-1]
