"""Files as researchers save them, read into data frames."""
