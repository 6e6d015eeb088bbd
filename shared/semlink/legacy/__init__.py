"""Readers of what earlier releases stored. Nothing here runs for a file of today's format."""
