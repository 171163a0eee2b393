"""Box and whisker charts.

A drawn box is only loose lines, whose meaning depends on the options it was drawn with. So its
statistics are noted as they pass through `Axes.bxp`, as those of pandas and seaborn do too.
"""

import functools
from typing import Any
from weakref import WeakKeyDictionary

import numpy
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from paddock_results.charts.labels import Chart, axis_labels
from paddock_results.charts.scales import Scale

_FIELDS = {
    "min": "whislo",
    "first_quartile": "q1",
    "median": "med",
    "third_quartile": "q3",
    "max": "whishi",
}

_statistics_by_median: WeakKeyDictionary[Line2D, dict[str, Any]] = WeakKeyDictionary()


def record_statistics() -> None:
    draw = Axes.bxp

    @functools.wraps(draw)
    def draw_and_record(self: Axes, bxpstats: Any, *arguments: Any, **options: Any) -> Any:
        artists = draw(self, bxpstats, *arguments, **options)
        _statistics_by_median.update(zip(artists["medians"], bxpstats, strict=False))
        return artists

    Axes.bxp = draw_and_record  # type: ignore[method-assign]


def medians_of(axes: Axes) -> list[Line2D]:
    return [line for line in axes.lines if line in _statistics_by_median]


def describe(axes: Axes) -> Chart:
    """Whichever way the boxes lie, x is the axis of their labels."""
    medians = medians_of(axes)
    upright = any(numpy.ptp(line.get_xdata()) > 0 for line in medians)
    across, along = (axes.xaxis, axes.yaxis) if upright else (axes.yaxis, axes.xaxis)
    scale = Scale(across)
    elements = []
    for line in medians:
        middle = numpy.asarray(line.get_xdata() if upright else line.get_ydata()).mean()
        label = scale.name_at(middle, len(medians))
        elements.append({"label": label, **_summary(_statistics_by_median[line])})
    return {**axis_labels(across, along), "elements": elements}


def _summary(statistics: dict[str, Any]) -> Chart:
    outliers = [float(value) for value in statistics.get("fliers", ())]
    return {name: float(statistics[key]) for name, key in _FIELDS.items()} | {"outliers": outliers}
