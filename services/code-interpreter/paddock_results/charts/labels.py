"""The words around a plot: its title, its axes' labels and units, and the names of its series."""

import re
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import same_color
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

Chart = dict[str, Any]

# As in "Time (s)" and "Mass [kg]", but not "f(x)".
_UNIT = re.compile(r"(?<=\s\()[^)]+(?=\))|(?<=\[)[^\]]+(?=\])")


def title_of(axes: Axes) -> str | None:
    return axes.get_title() or axes.get_title("left") or axes.get_title("right") or None


def axis_labels(x: Axis, y: Axis) -> Chart:
    labels: Chart = {}
    for name, axis in (("x", x), ("y", y)):
        text = axis.get_label_text()
        unit = _UNIT.search(text)
        labels |= {f"{name}_label": text or None, f"{name}_unit": unit[0] if unit else None}
    return labels


def series_name(axes: Axes, label: object, sample: Artist) -> str | None:
    """Its own label, or else that of the legend's one entry in its colour, as seaborn has it."""
    if label and not str(label).startswith("_"):
        return str(label)
    legend, colour = axes.get_legend(), _colour(sample)
    if legend is None or colour is None:
        return None
    names = [
        text.get_text()
        for handle, text in zip(legend.legend_handles, legend.get_texts(), strict=False)
        if (shown := _colour(handle)) is not None and same_color(shown, colour)
    ]
    return names[0] if len(names) == 1 else None


def _colour(artist: Artist | None) -> Any:
    if isinstance(artist, Line2D):
        return artist.get_color()
    return artist.get_facecolor() if isinstance(artist, Patch) else None
