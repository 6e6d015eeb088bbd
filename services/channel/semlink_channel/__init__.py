"""The channel emulator service."""
