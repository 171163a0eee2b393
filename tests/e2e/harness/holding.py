"""Ways to hold a service at a known point of its work."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator

from harness.fleet import Fleet


@contextlib.contextmanager
def frozen(pid: int) -> Iterator[None]:
    """The process may be killed meanwhile."""
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def uncommitted(fleet: Fleet, database: str, statement: str) -> Iterator[None]:
    """Keeps the locks that a statement takes, and then rolls it back."""
    options = ("--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1")
    command = fleet.database_command("psql", *options, name=database)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd="/", stdin=pipe, stdout=pipe, text=True) as psql:
        assert psql.stdin and psql.stdout
        print(f"BEGIN; {statement}; SELECT 'locked';", file=psql.stdin, flush=True)
        assert "locked\n" in psql.stdout
        yield


def waits_for_a_lock(fleet: Fleet, database: str) -> bool:
    waiting = "datname = current_database() AND wait_event_type = 'Lock'"
    return bool(fleet.sql(f"SELECT pid FROM pg_stat_activity WHERE {waiting}", database))
