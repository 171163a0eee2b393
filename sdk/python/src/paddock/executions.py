"""What `Sandbox.run_code` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

Coordinate = float | str | None
"""A number, a category, a time in ISO 8601, or None for a gap."""


@dataclass(frozen=True)
class Axis:
    label: str | None
    unit: str | None
    """What the label has in brackets."""
    scale: str | None
    """Of line and scatter charts, like the ticks: "linear", "log", "datetime", "categorical"..."""
    ticks: list[Coordinate]
    tick_labels: list[str]


@dataclass(frozen=True)
class Series:
    label: str
    points: list[tuple[Coordinate, Coordinate]]


@dataclass(frozen=True)
class Bar:
    label: str
    group: str
    value: float | None


@dataclass(frozen=True)
class Slice:
    label: str
    angle: float
    """In degrees."""
    radius: float


@dataclass(frozen=True)
class Box:
    label: str
    min: float | None
    first_quartile: float | None
    median: float | None
    third_quartile: float | None
    max: float | None
    outliers: list[float]


@dataclass(frozen=True)
class Chart:
    """The data behind a matplotlib figure. Its type says which one of the lists is filled."""

    type: str
    """One of "line", "scatter", "bar", "pie", "box_and_whisker", "superchart" and "unknown"."""
    title: str | None
    x: Axis
    """Of bars and boxes, the axis of their labels, whichever way they lie."""
    y: Axis
    series: list[Series] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)


@dataclass(frozen=True)
class CodeResult:
    """One value that the code showed, in each of the forms that it has."""

    is_main: bool
    """Whether it is the value of the last expression."""
    text: str | None
    html: str | None = field(repr=False)
    markdown: str | None = field(repr=False)
    latex: str | None = field(repr=False)
    javascript: str | None = field(repr=False)
    svg: str | None = field(repr=False)
    png: bytes | None = field(repr=False)
    jpeg: bytes | None = field(repr=False)
    pdf: bytes | None = field(repr=False)
    json: Any = field(repr=False)
    """Of a list or a dict."""
    data: dict[str, list[Any]] | None = field(repr=False)
    """Of a DataFrame, by column."""
    chart: Chart | None = field(repr=False)
    extra: dict[str, Any] = field(repr=False)
    """Other forms, by MIME type."""


@dataclass(frozen=True)
class CodeFailure:
    """An exception that the code did not catch, or the death of its kernel."""

    name: str
    message: str
    traceback: str = field(repr=False)


@dataclass(frozen=True)
class Execution:
    results: list[CodeResult]
    stdout: str
    stderr: str
    error: CodeFailure | None
    timed_out: bool
    number: int | None
    """Its place among the executions of its context, from 1."""
    missed_bytes: int
    """Of the output and results beyond `max_output`, which only the handlers got."""

    @property
    def text(self) -> str | None:
        """The value of the last expression."""
        return next((result.text for result in self.results if result.is_main), None)


@dataclass(frozen=True)
class CodeContext:
    """A kernel, with variables of its own."""

    id: str
    language: str
    cwd: str
