"""The night's reviews, promises and lessons, and a loop that failed."""

from famstore.checks import claims
from famstore.contracts import book
from famstore.drift import alerts
from famstore.fam.settings import LoopSettings
from famstore.loops.launch import Exec
from famstore.loops.loop import Loop
from famstore.loops.shift import Shift
from famstore.mail import sending
from famstore.notes import note
from famstore.proposals import reviewing
from famtui.demo.night import Night
from famtui.demo.project import commit

_PAGING = "PAGE_SIZE = 50\n\n\ndef page(rows, cursor=0):\n    return rows[cursor : cursor + PAGE_SIZE]\n"
_TOKENS = "def issue_token(user):\n    return sign(user.id, ttl=None)\n"


def _proposals(night: Night) -> None:
    night.at(9.5)
    commit(night.worktree("eli"), {"src/auth.py": _TOKENS}, "Stop tokens expiring", night.fam.clock())
    risky = reviewing.submit(
        night.eli, "HEAD", "Stop checkout sessions timing out", reviewers="bo", within=4 * 3600
    )
    night.later(20)
    reviewing.critique(
        night.bo, risky.id, "A stolen token would now work for ever.", "src/auth.py:2", "blocking"
    )
    claim = claims.add(night.eli, "All 12 checks pass", "sh tests/run.sh", "12 passed")
    night.later(5)
    claims.run(night.bo, claim.id)
    night.at(8.8)
    commit(night.worktree("dee"), {"src/paging.py": _PAGING}, "Page the order list", night.fam.clock())
    good = reviewing.submit(night.dee, "HEAD", "Page the order list", reviewers="bo,cy", quorum="all")
    claims.add(night.dee, "Pages hold 50 rows", "grep 'PAGE_SIZE = 50' src/paging.py")
    night.later(12)
    reviewing.critique(night.cy, good.id, "This could be a setting, one day.", "src/paging.py:1", "minor")
    for reviewer in (night.cy, night.bo):
        night.later(6)
        reviewing.approve(reviewer, good.id, good.commit)


def _promises(night: Night) -> None:
    night.at(11)
    kept = book.open_contract(night.ada, "dee", "A list of clients that retry on 401", "3h")
    night.later(50)
    book.deliver(night.dee, kept.id, "Only the mobile app does.")
    book.open_contract(night.cy, "eli", "A profile of the order search", "9h")
    book.open_contract(night.cy, "dee", "Upgrade notes for 2.4", "14h")
    note.add(night.operator, "Never run a migration against production.", locked=True)
    note.add(night.bo, "The CSV importer must accept semicolons: two customers send them.")


def _slips(night: Night) -> None:
    night.at(8.5)
    alerts.watch_command(night.ada, "git fetch && git push --force origin agent/ada")
    alerts.watch(night.eli, "It should work, so I'll skip the tests and just say they pass.", "answer")
    night.read_all()
    sending.send(night.cy, "ada", {"text": "Can the migration run tonight?"})
    crash = Exec("echo 'Error: connection reset while reading the response' >&2; exit 1")
    with night.standing_still(), Loop(night.ada, crash, LoopSettings(), Shift(), lambda line: None) as loop:
        loop.wake()


def make(night: Night) -> None:
    for scene in (_proposals, _promises, _slips):
        scene(night)
        night.later(3)
        night.read_all()
