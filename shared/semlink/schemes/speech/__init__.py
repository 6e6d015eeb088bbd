"""`speech`: a clip of speech by the neural codec Mimi, or by the baselines Opus and G.711."""
