"""Channel state information: the sounding, rx's report of it, and what both ends make of that report."""
