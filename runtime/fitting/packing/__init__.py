"""From a design and a pilot to a program's data."""
