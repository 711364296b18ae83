"""A model on its data, as arrays, and the checks that it has a posterior."""
