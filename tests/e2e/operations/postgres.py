"""A Postgres as an operator would bring it: over TCP, with passwords, and no superuser for us."""

import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from harness import wait_until

AS_SERVER = ("setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def own_postgres(names: Sequence[str]) -> Iterator[dict[str, str]]:
    """The URL of an empty database for each name."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    password, port = f"{secrets.token_hex(8)} \\@", free_port()
    roles = "".join(
        f"CREATE ROLE {name} LOGIN PASSWORD '{password}'\nCREATE DATABASE {name} OWNER {name}\n"
        for name in names
    )
    with tempfile.TemporaryDirectory(prefix="paddock-", dir="/var/tmp") as data:
        shutil.chown(data, "postgres")
        initdb = [programs / "initdb", "--auth-host=scram-sha-256", "--no-sync", "-E", "UTF8", data]
        subprocess.check_output([*AS_SERVER, *initdb], cwd="/")
        postgres = [*AS_SERVER, programs / "postgres"]
        subprocess.check_output(
            [*postgres, "--single", "-D", data], input=roles, text=True, cwd="/"
        )
        options = ["-D", data, "-k", data, "-h", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen([*postgres, *options], cwd="/") as server:
            try:
                probe = [programs / "pg_isready", "--quiet", "-h", "127.0.0.1", "-p", str(port)]
                wait_until(lambda: subprocess.call(probe) == 0, "Postgres")
                address = f"{quote(password, safe='')}@127.0.0.1:{port}"
                yield {name: f"postgresql://{name}:{address}/{name}" for name in names}
            finally:
                server.send_signal(signal.SIGINT)
