"""Strict JSON from the values of Python, numpy and pandas. NaN and its kin become null."""

import sys
from typing import Any

import orjson

MAX_BYTES = 8 * 1024 * 1024


class TooLargeError(Exception):
    """The message names the limit."""


def encode(value: object) -> bytes:
    """Raises TypeError for a value that has no JSON form."""
    return orjson.dumps(value, default=_simplify, option=orjson.OPT_NON_STR_KEYS)


def as_json(value: object) -> Any:
    """A copy that holds only JSON's own types. Raises as `encode` does, or TooLargeError."""
    encoded = encode(value)
    if len(encoded) > MAX_BYTES:
        raise TooLargeError(f"it is larger than {MAX_BYTES >> 20} MiB")
    return orjson.loads(encoded)


def as_text(value: object) -> str:
    """Half of a surrogate pair, which UTF-8 cannot hold, is spelled out."""
    return str(value).encode(errors="backslashreplace").decode()


def _simplify(value: Any) -> object:
    """One step towards a type that orjson knows."""
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if pandas and (value is pandas.NaT or value is pandas.NA):
        return None
    if numpy and isinstance(value, numpy.floating):
        return float(value)
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        if value.dtype.kind == "M":  # In nanoseconds, tolist() would give integers.
            value = value.astype("datetime64[us]")
        return value.tolist()
    if hasattr(type(value), "isoformat"):
        return value.isoformat()
    raise TypeError
