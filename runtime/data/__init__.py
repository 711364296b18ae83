"""From a file or a table to the matrices that lme4 would build."""
