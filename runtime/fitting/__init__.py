"""From a design to a program, its data, and draws that pass their checks."""
