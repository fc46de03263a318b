"""The roles that a piece of text can have. The theme gives each its colour."""

PLAIN, DIM, STRONG, ACCENT, KEY = "plain", "dim", "strong", "accent", "key"
GOOD, WARN, BAD = "good", "warn", "bad"
