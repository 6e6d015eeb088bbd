"""Readers of what earlier releases stored. Each takes plain data, and none changes a file of today's format."""
