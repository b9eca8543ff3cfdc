"""What to train, on which device, and the loop that does it."""
