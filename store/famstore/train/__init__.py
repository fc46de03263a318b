"""Builds the train: `planner` decides the next move, `driver` makes it, and `conductor` goes on all night."""
