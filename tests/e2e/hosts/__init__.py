"""Hosts that join a fleet from other network namespaces, and leave it."""
