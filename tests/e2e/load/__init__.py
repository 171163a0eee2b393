"""A long mixed load, under which no service may grow."""
