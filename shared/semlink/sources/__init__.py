"""What users send, one package a kind."""
