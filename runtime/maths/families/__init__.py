"""The families in numpy. Each has a file here with the same name as in the transpiler."""
