"""The HTTP API, and the contexts behind it."""
