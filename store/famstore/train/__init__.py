"""Builds the train: `planner` decides, `line` makes the commits, `driver` tests and stores them, and `conductor`
goes on all night."""
