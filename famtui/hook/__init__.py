"""`famtui hook`, which the agent programs call at their events."""
