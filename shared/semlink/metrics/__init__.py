"""What a metric is, and those of the link. A kind of source brings its own."""
