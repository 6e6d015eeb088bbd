"""Delivering packets, with hybrid ARQ: one file for each kind of `code`."""
