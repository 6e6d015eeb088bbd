"""The link between the schemes and the physical layer: CSI, bursts, packets, and the three parties."""
