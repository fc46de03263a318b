"""Each run of an agent: its record, its events, what it cost, and its transcript."""
