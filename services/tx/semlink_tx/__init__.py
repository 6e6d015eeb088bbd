"""The transmitter service: /transmit, trials and the web console."""
