"""Pictures: reading them, their data sets, the standard codecs, and the tasks that classify them."""
