"""Contracts: the giver asks, and the receiver owes a deliverable by a deadline."""
