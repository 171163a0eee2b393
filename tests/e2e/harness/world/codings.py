"""The content codings of HTTP."""

import ctypes
import gzip
import zlib
from collections.abc import Callable

BROTLI = ctypes.CDLL("libbrotlienc.so.1")
ZSTD = ctypes.CDLL("libzstd.so.1")
size = ctypes.c_size_t


def brotli(data: bytes) -> bytes:
    out = ctypes.create_string_buffer(len(data) + 1024)
    made = size(len(out))
    assert BROTLI.BrotliEncoderCompress(9, 22, 0, size(len(data)), data, ctypes.byref(made), out)
    return out.raw[: made.value]


def zstd(data: bytes) -> bytes:
    out = ctypes.create_string_buffer(len(data) + 1024)
    made = ZSTD.ZSTD_compress(out, size(len(out)), data, size(len(data)), 3)
    assert made > 0
    return out.raw[:made]


CODINGS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli,
    "zstd": zstd,
}
