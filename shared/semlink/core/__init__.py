"""What every other package stands on: arrays, fields, random streams, settings and the result types."""
