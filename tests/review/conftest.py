import pytest

from support.stories import worktree


@pytest.fixture
def tree(repo):
    """ada's worktree, on the branch agent/ada."""
    return worktree(repo, "ada")
