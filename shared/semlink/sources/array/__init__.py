"""The kind `array`: real or complex numbers of any shape."""
