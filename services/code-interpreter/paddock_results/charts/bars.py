"""Bar charts and histograms."""

from matplotlib.axes import Axes
from matplotlib.container import BarContainer

from paddock_results.charts.labels import Chart, axis_labels, series_name
from paddock_results.charts.scales import Scale


def groups_of(axes: Axes) -> list[BarContainer]:
    return [each for each in axes.containers if isinstance(each, BarContainer) and len(each)]


def describe(axes: Axes) -> Chart:
    """Whichever way the bars point, x is the axis of their labels."""
    groups = groups_of(axes)
    upright = groups[0].orientation != "horizontal"
    across, along = (axes.xaxis, axes.yaxis) if upright else (axes.yaxis, axes.xaxis)
    scale = Scale(across)
    elements = []
    for number, group in enumerate(groups):
        name = series_name(axes, group.get_label(), group[0]) or f"Group {number}"
        for bar in group:
            width, height = bar.get_width(), bar.get_height()
            middle = bar.get_x() + width / 2 if upright else bar.get_y() + height / 2
            label, value = scale.name_at(middle, len(group)), height if upright else width
            elements.append({"label": label, "group": name, "value": float(value)})
    return {**axis_labels(across, along), "elements": elements}
