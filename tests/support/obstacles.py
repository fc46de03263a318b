"""States of a repo in which git refuses to commit. Each gives words from the reason."""

from support.fams import git
from support.stories import put


def hook(repo, name, script):
    put(repo / ".git/hooks" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)


def failing_hook(repo):
    hook(repo, "pre-commit", "echo 'lint: [/bad] line' >&2; echo 'second line' >&2; exit 1")
    return "lint: [/bad] line"


def no_identity(repo):
    git(repo, "config", "--global", "--remove-section", "user")
    git(repo, "config", "user.useConfigOnly", "true")
    return "Please tell me who you are"


def merge_under_way(repo):
    git(repo, "switch", "-qc", "side")
    git(repo, "commit", "-q", "--allow-empty", "-m", "Side")
    git(repo, "switch", "-q", "main")
    git(repo, "merge", "-q", "--no-ff", "--no-commit", "side")
    return "A merge is under way"
