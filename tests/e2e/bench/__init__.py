"""`paddock bench`."""
