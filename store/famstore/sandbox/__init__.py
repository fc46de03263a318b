"""Confines whatever can run agents' code.

A `Cell` says what one command may see. `bubblewrap` and `srt` turn that into a command line, and `confining` opens
the cell's doors: a proxy, and for a run a broker. docs/sandbox.md has what is inside and what is not.
"""
