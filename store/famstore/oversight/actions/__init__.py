"""Doing: the operator's actions, one module a verb."""
