"""What crosses HTTP or is saved as a recording: frames, replies and SigMF files."""
