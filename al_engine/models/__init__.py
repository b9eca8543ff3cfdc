"""Networks that turn samples into features, and the head that turns features into classes."""
