"""A DataFrame's cells, by column."""

from collections.abc import Hashable, Iterable, Iterator

import orjson
from pandas import DataFrame

from paddock_results.encoding import MAX_BYTES, as_text, encode

MAX_CELLS = 1_000_000
MAX_COLUMNS = 10_000


def first_rows(frame: DataFrame) -> tuple[dict[str, list[object]], int]:
    """As many whole rows as the limits allow, and their number. The index is left out."""
    width = min(frame.shape[1], MAX_COLUMNS)
    if width == 0:
        return {}, len(frame)
    part = frame.iloc[: MAX_CELLS // width, :width]
    rows = [orjson.loads(row) for row in _while_room(part.itertuples(index=False, name=None))]
    names = _distinct_names(part.columns)
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}, len(rows)


def _while_room(rows: Iterable[tuple[object, ...]]) -> Iterator[bytes]:
    room = MAX_BYTES
    for row in rows:
        try:
            encoded = encode(row)
        except TypeError:
            encoded = b"[%b]" % b",".join(map(_encode_cell, row))
        room -= len(encoded)
        if room < 0:
            return
        yield encoded


def _encode_cell(cell: object) -> bytes:
    try:
        return encode(cell)
    except TypeError:
        return encode(as_text(cell))


def _distinct_names(labels: Iterable[Hashable]) -> list[str]:
    """A repeated name gets a number, as in `read_csv`: a, a.1, a.2."""
    repeats: dict[str, int] = {}
    for label in labels:
        levels = label if isinstance(label, tuple) else (label,)
        name = wanted = "/".join(filter(None, map(as_text, levels)))
        while name in repeats:
            repeats[wanted] += 1
            name = f"{wanted}.{repeats[wanted]}"
        repeats[name] = 0
    return list(repeats)
