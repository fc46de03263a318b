"""How many checks the train spends on finding a bad change, and on leaving one out."""

from pathlib import Path

from bench.measuring import run, timed, within
from bench.plans import crewed
from famstore.checkouts import train
from famstore.execution import NO_UI
from famstore.fam import registry
from famstore.fam.handles import Fam, stand_in_agent, stand_in_operator
from famstore.oversight.actions import dropping, landing
from famstore.proposals import reviewing


def _waiting(folder: Path, names: list[str]) -> tuple[Fam, Path]:
    """A fam with an approved change for each name, and a file that gains a line with each check."""
    fam = crewed(folder, 2, f"echo >> {folder}/checks; ! ls bad")
    approve(fam, names)
    return fam, folder / "checks"


def approve(fam: Fam, names: list[str]) -> None:
    """A change for each name, which adds a file of that name."""
    author, reviewer = (stand_in_agent(fam, name) for name in fam.agents()[:2])
    top = registry.agent_worktrees(fam)[author.name].top
    for name in names:
        (top / name).write_text(name)
        run("git", "add", name, cwd=top)
        run("git", "commit", "-m", name, cwd=top)
        made = reviewing.submit(author, f"agent/{author.name}", name, reviewers=reviewer.name)
        reviewing.approve(reviewer, made.id, made.commit)
        run("git", "reset", "--hard", "HEAD~", cwd=top)


def batches(small: Fam, larges: dict[str, Fam]) -> None:
    counts = []
    for place in range(32):
        names = ["bad" if number == place else f"good{number}" for number in range(32)]
        fam, checks = _waiting(small.root.with_name(f"bad-{place}"), names)
        landing.run(stand_in_operator(fam))
        assert len(train.read(fam).cars) == 31
        counts.append(len(checks.read_text()))
    within("32 waiting changes, with a bad one at the worst place", max(counts), 13, "checks")


def leaving_out(small: Fam, larges: dict[str, Fam]) -> None:
    fam, checks = _waiting(small.root.with_name("hundred"), [f"good{number}" for number in range(100)])
    landing.run(operator := stand_in_operator(fam))
    checks.unlink()

    def drop() -> None:
        dropping.drop(operator, train.read(fam).cars[0].proposal).proceed()
        landing.rebuild(operator, NO_UI)

    within("Leaving out the first of 100 changes", timed(drop) / 1000, 10, "s")
    assert len(train.read(fam).cars) == 99
    within("The checks that this takes", len(checks.read_text()), 1, "check")
