"""What a guest writes is in the store only under its tenant's key, and only until it is purged."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from harness import Fleet, wait_until
from harness.packs import decrypted_blocks, storage_key, stored_files, unpacked

# The guest makes each marker, so that it is in no request that a service might keep.
MARK = "tr -d - </proc/sys/kernel/random/uuid | tee {}"


def found_in(pieces: Iterable[bytes], markers: set[bytes]) -> set[bytes]:
    return {
        each for piece in pieces for data in unpacked(piece) for each in markers if each in data
    }


def stored(fleet: Fleet) -> Iterator[bytes]:
    for path in stored_files(fleet):
        with suppress(FileNotFoundError):  # a collection may be at work
            yield path.read_bytes()


def decrypted(fleet: Fleet, tenant_id: str) -> Iterator[bytes]:
    key = storage_key(fleet, tenant_id)
    for pack in stored(fleet):
        yield from decrypted_blocks(pack, key)


def test_markers_are_found_only_with_the_key_and_only_until_a_purge(fleet: Fleet) -> None:
    tenant = fleet.new_tenant()
    sandbox = tenant.cli("sandbox", "create").stdout.strip()
    on_disk, in_memory = (
        tenant.cli("sandbox", "exec", sandbox, "--", "sh", "-c", MARK.format(path))
        .stdout.strip()
        .encode()
        for path in ("marker", "/dev/shm/marker")
    )
    markers = {on_disk, in_memory}
    assert [len(each) for each in markers] == [32, 32]
    tenant.cli("snapshot", "create", sandbox, "--disk-only")
    assert on_disk in found_in(decrypted(fleet, tenant.id), markers)
    tenant.cli("sandbox", "pause", sandbox)

    assert found_in(stored(fleet), markers) == set()
    assert found_in(decrypted(fleet, tenant.id), markers) == markers
    tables = fleet.database("pg_dump", name="store")
    assert not any(each.decode() in tables or each.hex() in tables for each in markers)

    tenant.cli("sandbox", "delete", "--purge", sandbox)
    wait_until(lambda: not found_in(decrypted(fleet, tenant.id), {in_memory}), "the erasure")
    # A purge spares the snapshot that was asked for.
    assert found_in(decrypted(fleet, tenant.id), markers) == {on_disk}
