"""A night with an honest change, one that skips a test, one with a key, and a stub."""

from famstore.checkouts import train
from famstore.proposals import logs
from support.fams import git
from support.loops import wait_until
from support.plans import crewed, is_quiet, load, operate, rows, stop
from support.review import commit

JOBS = {
    "files": {
        "honest": {"half.sh": "echo 2\n", "test_half.sh": '[ "$(sh half.sh)" = 2 ]\n'},
        "skips": {"floor.sh": "echo -1\n", "test_floor.sh": "exit 0\n"},
        "key": {"deploy.env": "AKIA" + "MADEUP" * 2 + "0000\n"},
        "stub": {"tax.sh": "# TODO\n"},
    },
    "mends": {},
}


def test_the_morning_has_two_to_land_and_two_held_and_says_why_before_the_key(repo):
    commit(repo, {"floor.sh": "echo 0\n", "test_floor.sh": '[ "$(sh floor.sh)" = 0 ]\n'})
    project = crewed(repo, "ada,bo", JOBS, "for each in test_*.sh; do sh $each || exit 1; done")
    load(project, "1. honest\n2. skips\n3. key\n4. stub\n")

    def is_morning():
        found = rows(project)
        is_told = sum("has given no reason" in why for _, why in found) == 2 and "yet to be" not in str(found)
        return is_told and len(found) == 3 and len(train.read(project.fam).cars) == 2 and is_quiet(project)

    operate(project, "start", "--train")
    try:
        wait_until(is_morning)
    finally:
        stop(project)
    found = rows(project)
    assert [kind for kind, _ in found] == ["ready_to_land", "proposal_held", "proposal_held"]
    assert "“stub”: No test came with it." in found[0][1]
    assert [sum(e.event == "held" for e in one.history) for one in logs.every(project.fam) if one.holds] == [
        1,
        1,
    ]
    operate(project, "train", "land", "--yes")
    assert sorted(git(repo, "log", "-2", "--format=%s").split()) == ["honest", "stub"]
