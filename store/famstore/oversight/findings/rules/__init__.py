"""Each kind of trouble is one pure function of a snapshot and the time."""
