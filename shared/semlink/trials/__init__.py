"""Trials: a grid of transmissions, and the curves that it gives.

spec → plan → blocks (run anywhere) → tally (folded in order) → results → tables and plots
                                    → items (each transmission, on disk) → rows, files and examples
"""
