"""The roles that a piece of text can have. The theme gives each its colour."""

PLAIN, DIM, STRONG, ACCENT, KEY = "plain", "dim", "strong", "accent", "key"
GOOD, WARN, BAD = "good", "warn", "bad"
KEYWORD, FAINT = "keyword", "faint"
# Backgrounds, which go under any of those.
ADDED, REMOVED, ADDED_WORD, REMOVED_WORD, MATCH = "added", "removed", "added word", "removed word", "match"
