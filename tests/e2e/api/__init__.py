"""The public API: its protocols, who may call it, and tenants with their quotas."""
