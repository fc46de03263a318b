"""Setting a machine up for a fam: `init`, `doctor`, `repair`, `uninstall` and services."""
