"""The kind `text`: a sentence or a short passage, scored by its words."""
