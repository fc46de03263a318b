"""Plans: reading one, and where each task stands on its way from the queue to the trunk."""
