"""Where the engine computes: finding a device that works, and carrying on when it stops working."""
