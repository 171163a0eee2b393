"""Network namespaces, which keep every test and fleet off the machine's own network."""

import ctypes
import os
import subprocess

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


def ip(*commands: str) -> str:
    """Runs commands of `ip` in the calling thread's namespace."""
    return subprocess.check_output(["ip", "-batch", "-"], input="\n".join(commands), text=True)


def leave_network() -> None:
    """Moves the calling thread, and all that it starts from now on, to where only loopback is."""
    if LIBC.unshare(CLONE_NEWNET) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"cannot make a network namespace ({os.strerror(code)}); run as root")
    ip("link set lo up")
