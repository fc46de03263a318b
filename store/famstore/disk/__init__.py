"""Files, logs, locks, watching and child processes. Nothing here knows what a fam is."""
