"""Reading: the files become a frozen snapshot. Nothing here writes."""
