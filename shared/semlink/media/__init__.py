"""What users send: pictures, payloads and data sets."""
