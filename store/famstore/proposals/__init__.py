"""Proposals: an append-only log of review for each, and a merge gate that is computed from it."""
