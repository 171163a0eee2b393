"""What images on one base cost in the store."""

import io
import subprocess
import tarfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Fleet
from harness.oci import Image, Layer
from harness.registry import Registry
from paddock import Client

IMAGES = 20
MAX_RATIO = 1.3
INDEX_ROW_BYTES = 130  # in Postgres, as the store itself reckons
SMALL_BASE = ("base-files", "bash", "coreutils", "dpkg", "perl-base")
# With these it is about what Debian's own images with Python hold.
LARGE_BASE = (
    *SMALL_BASE,
    *("apt", "ca-certificates", "debconf", "diffutils", "e2fsprogs", "findutils", "grep", "gzip"),
    *("libapt-pkg6.0", "libc-bin", "libc6", "libgnutls30", "libpython3.11-minimal", "libssl3"),
    *("libpython3.11-stdlib", "libstdc++6", "python3.11-minimal", "tar", "tzdata", "util-linux"),
)
# As in slim images.
LEFT_OUT = ("/usr/share/doc/", "/usr/share/info/", "/usr/share/locale/", "/usr/share/man/")
SOURCES = ("libabsl-dev", "libc6-dev", "libgrpc-dev", "libprotobuf-dev", "linux-libc-dev")


def layer_of(paths: Iterable[Path]) -> Layer:
    """Files get a byte in front, or the store could find their pages in the stock template."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        for path in paths:
            info = archive.gettarinfo(path)
            data = b"\n" + path.read_bytes() if info.isreg() else b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return Layer(output.getvalue())


def files_of(*packages: str) -> list[Path]:
    """As they are installed here, so with real programs, scripts and data."""
    listed = subprocess.check_output(["dpkg-query", "--listfiles", *packages], text=True)
    lines = (line for line in listed.splitlines() if line.startswith("/"))
    paths = {Path(line) for line in lines if not line.startswith(LEFT_OUT)}
    return sorted(path for path in paths if path.is_symlink() or path.is_file())


def task_layers() -> list[Layer]:
    """Each has about a hundred source files of its own, as a checked-out repository would."""
    headers = [path for path in files_of(*SOURCES) if path.suffix == ".h"]
    share = len(headers) // IMAGES
    return [layer_of(headers[share * task : share * (task + 1)]) for task in range(IMAGES)]


@pytest.mark.parametrize(
    "packages",
    [
        pytest.param(SMALL_BASE, id="small"),
        pytest.param(LARGE_BASE, id="large", marks=pytest.mark.full),
    ],
)
def test_twenty_images_on_one_base_cost_little_more_than_their_layers(
    fleet: Fleet, registry: Registry, packages: tuple[str, ...]
) -> None:
    base, tasks = layer_of(files_of(*packages)), task_layers()
    names = [registry.push(f"task-{n}", Image(base, task)) for n, task in enumerate(tasks)]
    in_registry = sum(registry.blob_file(layer.blob).stat().st_size for layer in (base, *tasks))

    tenant = fleet.new_tenant()
    with Client(fleet.url, tenant.api_key) as client, ThreadPoolExecutor(4) as pool:
        list(pool.map(client.images.pull, names))
        assert len(list(client.images.list())) == IMAGES
    query = f"SELECT sum(size), sum(chunk_count) FROM packs WHERE tenant = '{tenant.id}'"
    in_packs, chunks = map(int, fleet.sql(query, "store").split("|"))
    in_store = in_packs + INDEX_ROW_BYTES * chunks
    fleet.cli("tenant", "delete", tenant.name)

    print(f"base: {len(base.tar):,} bytes; unique layers in the registry: {in_registry:,}")
    print(f"packs: {in_packs:,}, {in_packs / in_registry:.3f} times that")
    print(f"with the index: {in_store:,}, {in_store / in_registry:.3f} times")
    assert registry.downloads(base.blob) == 1
    assert in_registry / 2 < in_store <= MAX_RATIO * in_registry
