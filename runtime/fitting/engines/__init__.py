"""The two samplers. Both run in a worker process, so neither can take the user's down."""
