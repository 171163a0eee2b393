"""From the code interpreter's JSON to Python's values. The sandbox wrote it, so nothing is sure."""

from __future__ import annotations

import base64
import contextlib
from collections.abc import Iterator
from dataclasses import fields
from typing import Any, TypeVar

from paddock.errors import InterpreterReplyError
from paddock.executions import (
    Axis,
    Bar,
    Box,
    Chart,
    CodeContext,
    CodeFailure,
    CodeResult,
    Series,
    Slice,
)

T = TypeVar("T")
Json = dict[str, Any]


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """Goes around any use of this module."""
    try:
        yield
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as fault:
        problem = f"{type(fault).__name__}: {fault}"[:200]
        raise InterpreterReplyError(f"the interpreter's reply is malformed ({problem})") from None


def required(source: Json, name: str, kind: type[T]) -> T:
    value = source[name]
    if not isinstance(value, kind):
        raise TypeError(f"{name} is no {kind.__name__}")
    return value


def optional(source: Json, name: str, kind: type[T]) -> T | None:
    return None if source.get(name) is None else required(source, name, kind)


def context(source: Json) -> CodeContext:
    return CodeContext(*(required(source, name, str) for name in ("id", "language", "cwd")))


def failure(event: Json) -> CodeFailure:
    return CodeFailure(*(required(event, name, str) for name in ("name", "value", "traceback")))


def result(event: Json) -> CodeResult:
    return CodeResult(
        is_main=bool(event.get("is_main_result")),
        text=optional(event, "text", str),
        html=optional(event, "html", str),
        markdown=optional(event, "markdown", str),
        latex=optional(event, "latex", str),
        javascript=optional(event, "javascript", str),
        svg=optional(event, "svg", str),
        png=_binary(event, "png"),
        jpeg=_binary(event, "jpeg"),
        pdf=_binary(event, "pdf"),
        json=event.get("json"),
        data=optional(event, "data", dict),
        chart=_chart(event["chart"]) if event.get("chart") else None,
        extra=optional(event, "extra", dict) or {},
    )


def _binary(event: Json, name: str) -> bytes | None:
    text = optional(event, name, str)
    return None if text is None else base64.b64decode(text)


def _chart(source: Json) -> Chart:
    kind = required(source, "type", str)
    chart = Chart(kind, optional(source, "title", str), _axis(source, "x"), _axis(source, "y"))
    for each in required(source, "elements", list):
        if kind in ("line", "scatter"):
            chart.series.append(Series(each["label"], [(x, y) for x, y in each["points"]]))
        elif kind == "bar":
            chart.bars.append(_element(Bar, each))
        elif kind == "pie":
            chart.slices.append(_element(Slice, each))
        elif kind == "box_and_whisker":
            chart.boxes.append(_element(Box, each))
        elif kind == "superchart":
            chart.charts.append(_chart(each))
    return chart


def _element(kind: Any, source: Json) -> Any:
    return kind(*(source[field.name] for field in fields(kind)))


def _axis(chart: Json, name: str) -> Axis:
    return Axis(
        label=optional(chart, f"{name}_label", str),
        unit=optional(chart, f"{name}_unit", str),
        scale=optional(chart, f"{name}_scale", str),
        ticks=optional(chart, f"{name}_ticks", list) or [],
        tick_labels=optional(chart, f"{name}_tick_labels", list) or [],
    )
