"""Notes: lessons that outlast a conversation, and recalling them."""
