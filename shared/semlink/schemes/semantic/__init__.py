"""`semantic`: an image's features cross the link, and rx classifies them (paper A)."""
