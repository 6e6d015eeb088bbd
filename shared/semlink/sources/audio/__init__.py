"""The kind `audio`: a clip of speech or other sound, in one channel."""
