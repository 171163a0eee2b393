"""Adds our formats to those that IPython finds for a value."""

import sys
from collections.abc import Callable
from typing import Any

from IPython.core.formatters import MimeBundleFormatter

from paddock_results import encoding

Formats = dict[str, object]

JSON = "application/json"
DATA = "e2b/data"
CHART = "e2b/chart"
# Says what a result lacks, and why.
OMITTED = "paddock/omitted"


class ResultFormatter(MimeBundleFormatter):
    def __call__(self, obj: object, include: Any = None, exclude: Any = None) -> Any:
        own, metadata = super().__call__(obj, include, exclude)
        return {**_added_formats(obj), **own}, metadata


def _added_formats(value: object) -> Formats:
    if isinstance(value, list | dict):
        return _attempt("json", _collection, value)
    if _is_a(value, "pandas", "DataFrame"):
        return _attempt("data", _table, value)
    if _is_a(value, "matplotlib.figure", "Figure"):
        return _attempt("chart", _chart, value)
    return {}


def _is_a(value: object, module: str, name: str) -> bool:
    """Imports nothing: no value is of a class whose module is not loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _attempt(field: str, describe: Callable[[Any], Formats], value: object) -> Formats:
    """A failure here must cost neither the execution nor the value's other formats."""
    try:
        return describe(value)
    except encoding.TooLargeError as failure:
        return {OMITTED: f"{field}: {failure}"}
    except Exception as failure:
        return {OMITTED: f"{field}: {failure!r}"}


def _collection(value: object) -> Formats:
    try:
        return {JSON: encoding.as_json(value)}
    except TypeError:
        return {}  # Most lists of objects have no such form, and nobody expects one.


def _table(frame: Any) -> Formats:
    from paddock_results.tables import first_rows

    columns, rows = first_rows(frame)
    if (rows, len(columns)) == frame.shape:
        return {DATA: columns}
    kept = f"{rows} of {frame.shape[0]} rows and {len(columns)} of {frame.shape[1]} columns"
    return {DATA: columns, OMITTED: f"data: it has only the first {kept}"}


def _chart(figure: Any) -> Formats:
    from paddock_results.charts import describe_figure

    chart = describe_figure(figure)
    return {CHART: encoding.as_json(chart)} if chart else {}
