"""Volumes, through their content API and mounted in sandboxes."""
