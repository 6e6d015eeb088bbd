"""What the three services share. Nothing else in the library imports this package."""
