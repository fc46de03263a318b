"""Running checks on a commit, and claims that a command can test."""
