"""An observer that is kept between looks sees what a new one would."""

import os

import pytest

from famstore import tasks
from famstore.oversight.findings.review import findings
from famstore.oversight.snapshot.observer import Observer
from support.stories import claimed_task, put, trouble


def test_a_lease_that_is_renewed_into_its_old_inode_is_not_shown_as_expired(fam, ada, clock, tmp_path):
    renewed = claimed_task(ada, ttl=60)
    for _ in range(30):
        claimed_task(ada, ttl=3600)
    observer, path = Observer(fam), fam.root / "tasks/claimed/ada" / renewed.file_name
    observer.snapshot()
    os.link(path, old := tmp_path / "old")
    tasks.heartbeat(ada, renewed.id, ttl=3600)
    put(old, path.read_bytes()).replace(path)  # as when the file system hands the inode out again
    clock.advance(120)
    assert findings(observer.snapshot(), clock()) == []


@pytest.mark.parametrize("folder", ["bo/cur", "tasks/done"])
def test_a_history_that_cannot_be_listed_is_damage(fam, folder):
    put(fam.root / folder, "A file")
    assert [(found.kind, found.id) for found in trouble(fam)] == [("damaged", folder)]
