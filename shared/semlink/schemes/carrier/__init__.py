"""Paper B: a payload rides in the choice of patches that a masked autoencoder must fill in."""
