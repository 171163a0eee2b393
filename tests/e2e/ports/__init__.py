"""Reaching the servers in a sandbox: by TCP, by URL and by SSH."""
