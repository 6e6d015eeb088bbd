"""The physical layer, one stage a module. Batch axes come first, and an LLR is log(P0/P1)."""
