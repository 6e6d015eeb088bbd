"""The channel emulator: fading, noise, and one file an impairment. None of its settings reaches rx."""
