"""Which fam this is, who is calling, and what they may do."""
