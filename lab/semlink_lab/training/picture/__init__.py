"""Fit the learned filters at rx."""
