"""Networks that turn images into features, and the head that turns features into classes."""
