"""Widgets that draw only their visible lines, and pass every text through the sanitiser."""
