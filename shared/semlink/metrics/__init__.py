"""What is measured of a transmission, one file a metric."""
