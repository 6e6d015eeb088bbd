"""The semlink command, training, figures and benchmarks."""
