"""The search index. It is derived, lives in the user's cache folder, and can be deleted at any time."""
