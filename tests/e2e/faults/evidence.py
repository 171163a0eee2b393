"""What a run that fails leaves behind, so that nobody need wait for it to fail again."""

import contextlib
import pickle
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from faults.history import History
from harness.cluster import Cluster

TABLES = {
    "hosts": "id, heartbeat_time, sandbox_count, memory_used_mib",
    "sandboxes": "id, state, failure, has_vm, host_id, generation, operation IS NOT NULL, "
    "claim_time, retry_time, update_time",
    "snapshots": "id, data_id, sandbox_id, kind, state, create_time, host_ids",
}


def save(folder: Path, cluster: Cluster, history: History) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "timeline.txt").write_text(history.timeline())
    (folder / "history.pickle").write_bytes(pickle.dumps(history))
    shutil.copytree(cluster.fleet.state_dir / "logs", folder / "fleet")
    for host in cluster.hosts:
        shutil.copytree(host.state_dir / "logs", folder / host.id)
    with contextlib.suppress(subprocess.CalledProcessError):  # Postgres may be down
        for table, columns in TABLES.items():
            rows = cluster.fleet.sql(f"SELECT {columns} FROM {table}")
            (folder / f"{table}.txt").write_text(f"{columns}\n{rows}\n")


@contextlib.contextmanager
def kept_on_failure(folder: Path, cluster: Cluster, history: History) -> Iterator[None]:
    try:
        yield
    except BaseException:
        save(folder, cluster, history)
        print(f"{history.summary()}\nThe timeline, the logs and the tables are in {folder}")
        raise
