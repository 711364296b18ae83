"""The draws of a fitted model, and the file that keeps them."""
