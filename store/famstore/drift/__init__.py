"""Drift: advice when an agent's words resemble bad conduct, and alerts for dangerous commands."""
