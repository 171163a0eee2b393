"""What end-to-end tests use to run a real fleet and to look at it from outside."""

from harness.cli import BIN_DIR, Cli
from harness.fleet import IMAGES_DIR, Fleet, Tenant
from harness.processes import Process
from harness.waiting import wait_until

__all__ = ["BIN_DIR", "IMAGES_DIR", "Cli", "Fleet", "Process", "Tenant", "wait_until"]
