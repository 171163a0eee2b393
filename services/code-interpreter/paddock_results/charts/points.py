"""Line and scatter charts."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.container import ErrorbarContainer
from matplotlib.lines import Line2D

from paddock_results.charts.labels import Chart, axis_labels, series_name
from paddock_results.charts.scales import Scale


def lines_of(axes: Axes) -> list[Line2D]:
    """Without reference lines, the caps of error bars, and the empty ones that fill a legend."""
    caps = {cap for each in _error_bars(axes) for cap in each.lines[1]}
    return [
        line
        for line in axes.lines
        if line.get_transform() == axes.transData and len(_positions(line)) and line not in caps
    ]


def clouds_of(axes: Axes) -> list[PathCollection]:
    clouds = [each for each in axes.collections if isinstance(each, PathCollection)]
    return [cloud for cloud in clouds if len(_positions(cloud))]


def count(axes: Axes) -> int:
    series: list[Line2D | PathCollection] = [*lines_of(axes), *clouds_of(axes)]
    return sum(len(_positions(each)) for each in series)


def is_stroke(line: Line2D) -> bool:
    """A dot, or a single level or upright segment: what error bars and whiskers are made of."""
    positions = _positions(line)
    return len(positions) <= 2 and bool((positions[0] == positions[-1]).any())


def describe_lines(axes: Axes) -> Chart:
    labels = {each.lines[0]: each.get_label() for each in _error_bars(axes)}
    series = []
    for number, line in enumerate(lines_of(axes)):
        name = series_name(axes, labels.get(line, line.get_label()), line)
        series.append((name or f"Line {number}", *line.get_data()))
    return _describe(axes, series)


def describe_scatter(axes: Axes) -> Chart:
    series = [
        (series_name(axes, cloud.get_label(), cloud) or f"Group {number}", *_positions(cloud).T)
        for number, cloud in enumerate(clouds_of(axes))
    ]
    return _describe(axes, series)


def _describe(axes: Axes, series: list[tuple[Any, ...]]) -> Chart:
    x, y = Scale(axes.xaxis), Scale(axes.yaxis)
    elements = [
        {"label": name, "points": list(zip(x.values(xs), y.values(ys), strict=True))}
        for name, xs, ys in series
    ]
    labels = axis_labels(axes.xaxis, axes.yaxis)
    return {**labels, **x.describe("x"), **y.describe("y"), "elements": elements}


def _error_bars(axes: Axes) -> list[ErrorbarContainer]:
    return [each for each in axes.containers if isinstance(each, ErrorbarContainer)]


def _positions(artist: Line2D | PathCollection) -> Any:
    """An array with a row of x and y for each point."""
    return artist.get_xydata() if isinstance(artist, Line2D) else artist.get_offsets()
