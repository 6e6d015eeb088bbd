"""The radio's configuration, which tx, the channel and rx share. It says nothing of what is sent."""
