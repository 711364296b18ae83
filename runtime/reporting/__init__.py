"""A fit for readers: text, equations, plots, HTML and ArviZ."""
