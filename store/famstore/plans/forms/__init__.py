"""One reader for each form of plan. Each gives a `Reading`, or None for a file that is not of its form."""
