"""Link adaptation: the modulation, code rate and power that the reported channel supports."""
