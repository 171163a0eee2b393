"""The commands of `paddock`."""
