"""The orchestrator: /trials and /datasets, the store behind them, and the worker that runs trials."""
