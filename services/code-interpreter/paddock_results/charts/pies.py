"""Pie charts."""

from matplotlib.axes import Axes
from matplotlib.patches import Wedge

from paddock_results.charts.labels import Chart

# matplotlib works out the shares in single precision.
_ANGLE_DECIMALS = 4


def wedges_of(axes: Axes) -> list[Wedge]:
    return [patch for patch in axes.patches if isinstance(patch, Wedge)]


def describe(axes: Axes) -> Chart:
    elements = [
        {
            "label": str(wedge.get_label()),
            "angle": round(abs(float(wedge.theta2 - wedge.theta1)), _ANGLE_DECIMALS),
            "radius": float(wedge.r),
        }
        for wedge in wedges_of(axes)
    ]
    return {"elements": elements}
