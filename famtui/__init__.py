"""The front ends: console, CLI and demo. Every rule lives in `famstore`."""

__version__ = "0.1.0"
