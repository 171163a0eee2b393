"""The audit log, as users and auditors see it."""
