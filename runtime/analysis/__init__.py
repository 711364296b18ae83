"""The questions that can be put to a posterior."""
