"""From an experiment file to a plan to Dask graphs."""
