"""From a program to draws that pass their checks."""
