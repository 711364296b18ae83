"""Responses drawn from given values of the parameters."""
