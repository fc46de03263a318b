"""Repos and fams for tests."""

import json
import subprocess

MORNING = 1781080920.0  # 2026-06-10 08:42 UTC


class Clock:
    def __init__(self, now=MORNING):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds


def git(cwd, *arguments):
    done = subprocess.run(["git", *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.removesuffix("\n")


def git_repo(path):
    path.mkdir(parents=True)
    git(path, "init", "-q")
    (path / "README.md").write_text(f"# {path.name}\n")
    git(path, "add", ".")
    git(path, "commit", "-qm", "Start")
    return path


def write_manifest(root, roster, repo):
    root.mkdir(parents=True, exist_ok=True)
    fields = {
        "name": repo.name,
        "roster": roster,
        "repo_paths": [str(repo)],
        "object_stores": [str(repo / ".git" / "objects")],
    }
    (root / "fam.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items()))


def contents(root):
    """Every file's bytes and every folder's name, to show that nothing changed."""
    return {
        str(path.relative_to(root)): path.read_bytes() if path.is_file() else None for path in root.rglob("*")
    }
