"""The schemes, one file or package each. A scheme only codes: the link sends what it gives, and counts it."""
