"""Judging: rules turn a snapshot into the findings that need the operator."""
