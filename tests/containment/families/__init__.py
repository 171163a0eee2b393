"""The checks, in the order in which they run."""

import importlib

from suite.check import Family

NAMES = """host jails neighbours leftovers packets closed dns tls authority rules tunnels framing
secrets approvals budgets tools archives tenants keys visitors hosts stale exhaustion agent"""

FAMILIES: list[Family] = [
    importlib.import_module(f"families.{name}").family for name in NAMES.split()
]
CHECKS = [check for family in FAMILIES for check in family.checks]
