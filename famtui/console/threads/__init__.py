"""The threads that read the fam, so that no key waits for the disk."""
