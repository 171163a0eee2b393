"""What the positions along an axis stand for: numbers, times or categories."""

import datetime
import math
from collections.abc import Callable
from typing import Any

import numpy
from matplotlib import dates, ticker
from matplotlib.axis import Axis
from matplotlib.category import StrCategoryFormatter


class Scale:
    def __init__(self, axis: Axis) -> None:
        self._axis = axis
        self._time_at = _time_reader(axis)
        self._ticks = [float(tick) for tick in axis.get_majorticklocs()]
        # From the formatter, since an axis that plots share hides its labels in all but one.
        labels = axis.get_major_formatter().format_ticks(self._ticks)
        self._labels = [str(label) for label in labels]

    def describe(self, name: str) -> dict[str, object]:
        return {
            f"{name}_scale": self._kind(),
            f"{name}_ticks": self.values(self._ticks),
            f"{name}_tick_labels": self._labels,
        }

    def values(self, plotted: Any) -> list[object]:
        """Numbers as floats, times in ISO 8601, and categories that were given by name."""
        array = numpy.asanyarray(plotted).ravel()
        if array.dtype.kind == "M":
            array = array.astype("datetime64[us]")
        elif array.dtype.kind in "biufm":
            array = array.astype(float)
            if self._time_at is None:
                return list(array.tolist())
        return [self._value(each) for each in array.tolist()]

    def name_at(self, position: float, among: int) -> str:
        """The label of a bar or box, which is one of `among` in its series."""
        if self._has_named_ticks():
            nearest = int(numpy.abs(numpy.subtract(self._ticks, position)).argmin())
            if len(self._ticks) >= among or abs(self._ticks[nearest] - position) < 0.5:
                return self._labels[nearest]
        return self._time_at(position).isoformat() if self._time_at else f"{position:.10g}"

    def _value(self, plotted: Any) -> object:
        if plotted is None or isinstance(plotted, str | datetime.date):
            return plotted
        if hasattr(plotted, "to_timestamp"):
            return plotted.to_timestamp()
        number = float(plotted)
        return self._time_at(number) if self._time_at and math.isfinite(number) else number

    def _kind(self) -> str:
        if self._time_at:
            return "datetime"
        kind = self._axis.get_scale()
        counts_up = self._ticks == list(range(len(self._ticks)))
        return "categorical" if kind == "linear" and counts_up and self._has_named_ticks() else kind

    def _has_named_ticks(self) -> bool:
        formatter = self._axis.get_major_formatter()
        is_fixed = isinstance(self._axis.get_major_locator(), ticker.FixedLocator)
        is_named = isinstance(formatter, StrCategoryFormatter | ticker.FixedFormatter) or (
            is_fixed and isinstance(formatter, ticker.FuncFormatter)
        )
        return is_named and any(self._labels)


def _time_reader(axis: Axis) -> Callable[[float], datetime.datetime] | None:
    converter = axis.get_converter()
    # pandas counts a regular series' times in periods, and notes their length on the axis.
    if type(converter).__name__ == "PeriodConverter" and (length := getattr(axis, "freq", None)):
        from pandas import Period

        return lambda position: Period(ordinal=round(position), freq=length).to_timestamp()
    # matplotlib's converters of dates have no base class in common, only their module.
    if any(kind.__module__ == dates.__name__ for kind in type(converter).__mro__):
        return dates.num2date
    return None
