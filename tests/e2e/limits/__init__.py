"""The table of limits: that it is true, and that parsers keep to it."""
