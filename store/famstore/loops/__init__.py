"""The wake loop: an agent sleeps for free, and is run with its mail in hand."""
