"""A transmission from end to end: source → scheme → link → channel → link → scheme → metrics."""
