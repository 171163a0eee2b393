"""Metrics, probes, logs, shutdown and backups."""
