"""Removing an agent, backing up, restoring and pruning. None discards work, unmerged commits or unread mail."""
