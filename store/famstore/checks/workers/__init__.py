"""Running checks on other machines. Dask queues and places them, and famtui ships the commits.

Only `record` is imported where no worker is in use, and it needs no Dask.
"""
