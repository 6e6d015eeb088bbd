"""Fits and exports everything that semlink ships. Needs the train extra."""
