"""Many fits, on local processes or on any executor, gathered into one table."""
