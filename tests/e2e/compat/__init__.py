"""E2B's own clients, unchanged, against a fleet."""
