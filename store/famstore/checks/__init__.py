"""Evidence from running commands: a clean worktree to run them in, and claims that can be checked."""
