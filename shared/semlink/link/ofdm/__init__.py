"""The OFDM medium: from slots to samples at tx, and from samples to equalised slots at rx."""
