"""A formula and a table to the matrices that lme4 would build."""
