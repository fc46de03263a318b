"""What an agent may do alone, and its requests to do more."""
