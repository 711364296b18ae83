"""What a fit says of given rows."""
