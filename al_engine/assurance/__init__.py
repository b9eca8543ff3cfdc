"""What can be promised about a model, from random samples. Pure functions, with no torch."""
