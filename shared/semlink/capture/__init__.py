"""A radio's front end: reads a capture, finds the bursts in it, and cuts them out as rx expects them."""
