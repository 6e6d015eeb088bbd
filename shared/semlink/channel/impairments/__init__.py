"""Faults of the radios at both ends, one file each."""
