"""What famtui knows about each agent program: its config files, its hooks, and how to resume it."""
