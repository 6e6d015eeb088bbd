"""`picture`: semlink's best way to send a whole picture."""
