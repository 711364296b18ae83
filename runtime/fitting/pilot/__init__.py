"""A quick normal approximation. It sets coordinates and starting points, never the answer."""
