"""tx and rx, and the loop that joins them through the channel: source → scheme → link → scheme → score."""
