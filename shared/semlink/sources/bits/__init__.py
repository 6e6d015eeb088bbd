"""The kind `payload`: bits, alone or beside another source."""
