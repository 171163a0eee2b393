"""What the manual tells a newcomer to run."""
