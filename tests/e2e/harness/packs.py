"""Reads the store's packs as docs/store.md describes them, with none of the store's own code."""

import ctypes
import re
import struct
from collections.abc import Iterator
from pathlib import Path

import grpc

from harness.fleet import Fleet
from paddock import Client

SODIUM = ctypes.CDLL("libsodium.so.23")
ZSTD = ctypes.CDLL("libzstd.so.1")
ZSTD.ZSTD_findFrameCompressedSize.restype = ZSTD.ZSTD_decompress.restype = ctypes.c_ssize_t
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
HEADER = struct.Struct(">4sI")
NONCE_SIZE = 24
SEALING_SUBKEY = 2
size = ctypes.c_size_t


def stored_files(fleet: Fleet) -> list[Path]:
    return [path for path in (fleet.state_dir / "store").rglob("*") if path.is_file()]


def packs_of(fleet: Fleet, client: Client) -> list[Path]:
    query = f"SELECT key FROM packs WHERE tenant = '{client.identity().tenant.id}'"
    return [fleet.state_dir / "store" / key[:2] / key for key in fleet.sql(query, "store").split()]


def unpacked(data: bytes) -> Iterator[bytes]:
    """The bytes as they are, then every zstd frame that starts anywhere in them."""
    yield data
    out = ctypes.create_string_buffer(1 << 20)
    for found in re.finditer(re.escape(ZSTD_MAGIC), data):
        rest = data[found.start() :]
        length = ZSTD.ZSTD_findFrameCompressedSize(rest, size(len(rest)))
        if (
            length > 0
            and (made := ZSTD.ZSTD_decompress(out, size(len(out)), rest, size(length))) > 0
        ):
            yield ctypes.string_at(out, made)


def storage_key(fleet: Fleet, tenant_id: str) -> bytes:
    """From the broker, with the store's certificate."""
    folder = fleet.state_dir / "services/snapshot-store"
    pems = ((folder / name).read_bytes() for name in ("ca.crt", "tls.key", "tls.crt"))
    with grpc.secure_channel(
        f"127.0.0.1:{fleet.service('credential-broker')['port']}",
        grpc.ssl_channel_credentials(*pems),
        [("grpc.ssl_target_name_override", "credential-broker.paddock.internal")],
    ) as channel:
        call = channel.unary_unary("/paddock.internal.v1.KeyService/GetStorageKey")
        # Both messages are one short field with the number 1.
        return bytes(call(bytes([0x0A, len(tenant_id)]) + tenant_id.encode(), timeout=60)[2:])


def decrypted_blocks(pack: bytes, key: bytes) -> Iterator[bytes]:
    """Those that open under this storage key. They are still compressed."""
    assert SODIUM.sodium_init() >= 0
    sealing = ctypes.create_string_buffer(32)
    SODIUM.crypto_kdf_derive_from_key(sealing, size(32), size(SEALING_SUBKEY), b"pdstore1", key)
    at = 0
    while at < len(pack):
        header = pack[at : at + HEADER.size]
        magic, length = HEADER.unpack(header)
        assert magic == b"PDB\x01"
        sealed = pack[at + HEADER.size : at + HEADER.size + length]
        nonce, text = sealed[:NONCE_SIZE], sealed[NONCE_SIZE:]
        out, made = ctypes.create_string_buffer(length), size()
        arguments = (text, size(len(text)), header, size(len(header)), nonce, sealing)
        decrypt = SODIUM.crypto_aead_xchacha20poly1305_ietf_decrypt
        if decrypt(out, ctypes.byref(made), None, *arguments) != 0:
            return
        yield ctypes.string_at(out, made.value)
        at += HEADER.size + length
