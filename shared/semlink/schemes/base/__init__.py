"""The bases that a scheme is written against, built in or not."""
