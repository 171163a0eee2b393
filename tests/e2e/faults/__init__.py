"""A seeded run of faults under load, and the checker of what it saw. See docs/failures.md."""
