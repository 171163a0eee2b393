"""Signing in, agents' keys, and sandboxes' identity tokens."""
