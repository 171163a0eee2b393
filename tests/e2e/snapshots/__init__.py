"""Pause, fork and rollback, and the store that keeps what they need."""
