"""A fit in one file. docs/reporting.md describes the format."""
