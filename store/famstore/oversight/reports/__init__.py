"""Telling: the brief, the feed, timelines and search."""
