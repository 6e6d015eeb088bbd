"""How packets and headers lie in a burst."""
