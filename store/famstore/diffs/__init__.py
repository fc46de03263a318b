"""Diffs of any size. Git writes one to a file, and only the lines that are asked for are read back."""
