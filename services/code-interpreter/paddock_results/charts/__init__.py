"""The data behind a matplotlib figure, in the form that E2B's SDKs read."""

from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure

from paddock_results.charts import bars, boxes, pies, points
from paddock_results.charts.labels import Chart, title_of
from paddock_results.encoding import TooLargeError

MAX_POINTS = 200_000

_DESCRIBERS: dict[str, Callable[[Axes], Chart]] = {
    "line": points.describe_lines,
    "scatter": points.describe_scatter,
    "bar": bars.describe,
    "pie": pies.describe,
    "box_and_whisker": boxes.describe,
}


def describe_figure(figure: Figure) -> Chart | None:
    """None for a blank figure. Raises TooLargeError."""
    plots = [
        axes for axes in figure.axes if axes.get_visible() and axes.get_label() != "<colorbar>"
    ]
    if not any(axes.has_data() for axes in plots):
        return None
    if sum(map(points.count, plots)) > MAX_POINTS:
        raise TooLargeError(f"it has more than {MAX_POINTS} points")
    charts = [_describe_plot(axes) for axes in plots]
    title = figure.get_suptitle() or None
    if len(charts) > 1:
        return {"type": "superchart", "title": title, "elements": charts}
    return {**charts[0], "title": charts[0]["title"] or title}


def _describe_plot(axes: Axes) -> Chart:
    kind = _kind_of(axes)
    details = _DESCRIBERS[kind](axes) if kind in _DESCRIBERS else {"elements": []}
    return {"type": kind, "title": title_of(axes), **details}


def _kind_of(axes: Axes) -> str:
    """A mix of kinds is unknown. Error bars, bands and reference lines only decorate."""
    is_field = any(isinstance(each, QuadMesh | ContourSet) for each in axes.collections)
    if is_field or axes.images or axes.name == "3d":
        return "unknown"
    lines = points.lines_of(axes)
    present = {
        "scatter": points.clouds_of(axes),
        "bar": bars.groups_of(axes),
        "pie": pies.wedges_of(axes),
        "box_and_whisker": boxes.medians_of(axes),
    }
    kinds = [kind for kind, artists in present.items() if artists]
    if kinds or axes.collections:
        lines = [line for line in lines if not points.is_stroke(line)]
    if lines and "box_and_whisker" not in kinds:
        kinds.append("line")
    return kinds[0] if len(kinds) == 1 else "unknown"
