"""`separate`, paper A's SSCC: an image codec, then a channel code."""
