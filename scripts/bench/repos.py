"""A repo of 50,000 files with 10 agents, where git itself is slow."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

from bench.console import first_frame
from bench.measuring import FAMTUI, against, medians, run, timed
from famstore.execution import Job, executor
from famstore.fam import registry, roots
from famstore.fam.handles import Fam
from famstore.oversight.snapshot.surveying import survey

_GIT = ("git", "-c", "user.name=b", "-c", "user.email=b@b", "-c", "gc.auto=0")


def _fam(top: Path, files: int) -> Fam:
    """Each agent has a commit and a dirty file."""
    for number in range(files):
        (folder := top / f"pkg{number // 100}").mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").write_text(f"VALUE = {number % 100}\n")
    for step in (("init",), ("add", "."), ("commit", "-qm", str(top))):
        run(*_GIT, *step, cwd=top)
    run(FAMTUI, "init", "--worktrees", "--agents", ",".join(f"agent{n}" for n in range(10)), cwd=top)
    fam = roots.open_fam(cwd=top)
    time.sleep(1)  # git reads again each file that is as young as the index
    for number, own in enumerate(registry.agent_worktrees(fam).values()):
        (own.top / f"pkg0/file{number}.py").write_text("Committed\n")
        run(*_GIT, "commit", "-qam", "Work", cwd=own.top)
        (own.top / f"pkg0/file{number + 10}.py").write_text("Dirty\n")
    return fam


def large_repo(small: Fam, larges: dict[str, Fam]) -> None:
    folder = small.root.parent
    large, tiny = _fam(folder / "monorepo", 50_000), _fam(folder / "tiny", 100)
    with mock.patch.object(executor, "run", wraps=executor.run) as spy:
        survey(large)
    jobs = [call.args[0] for call in spy.call_args_list]

    def bare(job: Job) -> None:
        words = [job.command[0], "--no-optional-locks", *job.command[1:]]
        assert subprocess.run(words, cwd=job.cwd, capture_output=True).returncode in (0, 1)

    def git_alone() -> None:
        with ThreadPoolExecutor(10) as pool:
            list(pool.map(bare, jobs))

    whole, alone = medians(
        21, partial(run, FAMTUI, "status", cwd=folder / "monorepo"), partial(timed, git_alone)
    )
    against("`famtui status`, 50,000 files", whole, alone, f"its {len(jobs)} git commands, side by side", 1.5)
    slow, quick = medians(
        21, partial(first_frame, large, "Needs you"), partial(first_frame, tiny, "Needs you")
    )
    against("Console, exec to first frame, 50,000 files", slow, quick, "100 files", 1.1)
