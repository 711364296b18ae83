"""Families, priors and linear algebra in numpy. Nothing here sees a table or an engine."""
