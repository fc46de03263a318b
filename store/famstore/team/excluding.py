"""Keeping famtui's own files out of git, in all of a repo's worktrees."""

from collections.abc import Sequence
from pathlib import Path

from famstore.team.steps import Step, edit, read_existing


def plan(common_dir: Path, names: Sequence[str]) -> list[Step]:
    def change(text: str) -> str:
        missing = [f"/{name}" for name in dict.fromkeys(names) if f"/{name}" not in text.splitlines()]
        return "\n".join([*text.splitlines(), "# famtui init", *missing, ""]) if missing else text

    path = common_dir / "info" / "exclude"
    return edit("keeps the new files out of git", path, read_existing(path), change)
