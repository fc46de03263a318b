"""Checkouts that famtui makes, and the one way in which it moves the operator's."""
