"""Reading a change: a proposal, the train, or work that was never proposed."""
