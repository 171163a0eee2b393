"""A sandbox's life on a host, and the processes and files in it."""
