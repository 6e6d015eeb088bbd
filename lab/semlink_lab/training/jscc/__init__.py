"""The learned baselines, DeepJSCC-V and SwinJSCC: their networks, their training, and the authors' checkpoints."""
