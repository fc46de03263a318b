"""The command line. Each module is a group of commands, imported only when one of them runs."""
