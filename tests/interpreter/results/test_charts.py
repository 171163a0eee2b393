"""The `chart` of matplotlib's figures, as E2B's SDK reads it."""

from collections.abc import Callable
from typing import Any

import pytest

from .conftest import Show

Draw = Callable[[str], Any]

IMPORTS = "import datetime, numpy as np, pandas as pd, seaborn as sns, matplotlib.pyplot as plt\n"
DAYS = "pd.date_range('2024-01-30', periods=3)"
SALES = "pd.DataFrame({'x': ['a', 'b', 'a', 'b'], 'y': [1, 2, 3, 4], 'g': ['p', 'p', 'q', 'q']})"
SAMPLE = "[-50, 1, 2, 3, 4, 5, 6, 7, 60]"


@pytest.fixture
def draw(show: Show) -> Draw:
    """Without the picture, which takes ten times as long."""

    def chart_of(code: str) -> Any:
        only = "include=['e2b/chart', 'paddock/omitted']"
        result = show(f"{IMPORTS}{code}\ndisplay(plt.gcf(), {only}); plt.close()")
        assert not result.extra
        return result.chart

    return chart_of


def series(chart: Any) -> dict[str, Any]:
    return {each.label: each.points for each in chart.elements}


def test_lines_with_their_axes(draw: Draw) -> None:
    chart = draw(
        "plt.plot([1, 2, 3], [1, np.nan, 100], label='gap'); plt.plot([1, 3], [5, 5])\n"
        "plt.axhline(7); plt.fill_between([1, 3], 1, 2); plt.yscale('log')\n"
        "plt.title('T'); plt.xlabel('Time (s)'); plt.ylabel('f(x) [kg]'); plt.xticks([1, 3])"
    )
    assert (chart.type, chart.title) == ("line", "T")
    assert series(chart) == {"gap": [(1, 1), (2, None), (3, 100)], "Line 1": [(1, 5), (3, 5)]}
    assert (chart.x_label, chart.x_unit, chart.y_unit) == ("Time (s)", "s", "kg")
    assert (chart.x_scale, chart.x_ticks, chart.x_tick_labels) == ("linear", [1, 3], ["1", "3"])
    assert chart.y_scale == "log"


@pytest.mark.parametrize(
    ("code", "first"),
    [
        (f"plt.plot({DAYS}.date, [1, 2, 3])", "2024-01-30"),
        (f"plt.plot({DAYS}, [1, 2, 3])", "2024-01-30T00:00:00"),
        (f"pd.Series([1, 2, 3], {DAYS}).plot()", "2024-01-30T00:00:00"),
        (f"sns.lineplot(x={DAYS}, y=[1, 2, 3])", "2024-01-30T00:00:00+00:00"),
        (f"plt.scatter({DAYS}, [1, 2, 3])", "2024-01-30T00:00:00+00:00"),
    ],
)
def test_times(draw: Draw, code: str, first: str) -> None:
    chart = draw(code)
    assert (chart.x_scale, chart.y_scale) == ("datetime", "linear")
    assert chart.elements[0].points[0] == (first, 1)
    assert chart.x_ticks[0].startswith("2024-01-")


def test_categories(draw: Draw) -> None:
    chart = draw("plt.plot(['0', 'b'], [1, 2]); plt.yticks([])")
    assert (chart.x_scale, chart.x_tick_labels, chart.y_ticks) == ("categorical", ["0", "b"], [])
    assert series(chart) == {"Line 0": [("0", 1), ("b", 2)]}


def test_seaborns_lines_get_their_legends_names(draw: Draw) -> None:
    chart = draw(f"sns.lineplot({SALES}, x='y', y='y', hue='g')")
    assert series(chart) == {"p": [(1, 1), (2, 2)], "q": [(3, 3), (4, 4)]}


def test_error_bars_are_no_series(draw: Draw) -> None:
    chart = draw("plt.errorbar([1, 2], [3, 4], yerr=1, capsize=2, label='e')")
    assert series(chart) == {"e": [(1, 3), (2, 4)]}


def test_a_scatter_is_not_split_by_its_colour_bar(draw: Draw) -> None:
    chart = draw("plt.scatter([1, 2], [3, 4], c=[5, 6], label='s'); plt.colorbar()")
    assert (chart.type, series(chart)) == ("scatter", {"s": [(1, 3), (2, 4)]})


GROUPED = [("a", "p", 1), ("b", "p", 2), ("a", "q", 3), ("b", "q", 4)]


@pytest.mark.parametrize(
    ("code", "bars"),
    [
        ("plt.bar(['a'], [5])", [("a", "Group 0", 5)]),
        (
            "plt.bar(['a', 'b'], [5, 5], yerr=1, capsize=3, label='s')",
            [("a", "s", 5), ("b", "s", 5)],
        ),
        ("plt.barh(['a', 'b'], [1, -2], label='s')", [("a", "s", 1), ("b", "s", -2)]),
        ("plt.bar([2019, 2024], [1, 2], label='s')", [("2019", "s", 1), ("2024", "s", 2)]),
        ("plt.hist([0, 1, 4], bins=2)", [("1", "Group 0", 2), ("3", "Group 0", 1)]),
        (f"{SALES}.pivot(index='x', columns='g', values='y').plot.bar()", GROUPED),
        (f"{SALES}.pivot(index='x', columns='g', values='y').plot.barh(stacked=True)", GROUPED),
        (f"sns.barplot({SALES}, x='x', y='y', hue='g')", GROUPED),
    ],
)
def test_bars(draw: Draw, code: str, bars: list[Any]) -> None:
    chart = draw(code)
    assert chart.type == "bar"
    assert [(bar.label, bar.group, bar.value) for bar in chart.elements] == bars


def test_x_is_the_axis_of_lying_bars_labels(draw: Draw) -> None:
    chart = draw("plt.barh(['a'], [1]); plt.xlabel('Mass (kg)'); plt.ylabel('Kind')")
    assert (chart.x_label, chart.y_label, chart.y_unit) == ("Kind", "Mass (kg)", "kg")


def test_a_pie(draw: Draw) -> None:
    chart = draw("plt.pie([7, 3], labels=['a', 'b'], autopct='%d', shadow=True, radius=2)")
    slices = [(each.label, each.angle, each.radius) for each in chart.elements]
    assert (chart.type, slices) == ("pie", [("a", 252, 2), ("b", 108, 2)])


@pytest.mark.parametrize(
    "code",
    [
        f"plt.boxplot({SAMPLE}, tick_labels=['a'])",
        f"plt.boxplot({SAMPLE}, tick_labels=['a'], orientation='horizontal', patch_artist=True)",
        f"plt.boxplot({SAMPLE}, tick_labels=['a'], notch=True, showmeans=True, showcaps=False)",
        f"pd.DataFrame({{'a': {SAMPLE}}}).plot.box()",
        f"sns.boxplot(x=['a'] * 9, y={SAMPLE})",
    ],
)
def test_boxes(draw: Draw, code: str) -> None:
    chart = draw(code)
    (box,) = chart.elements
    assert (chart.type, box.label, box.outliers) == ("box_and_whisker", "a", [-50, 60])
    assert (box.min, box.first_quartile, box.median, box.third_quartile, box.max) == (1, 2, 4, 6, 7)


def test_unnamed_and_empty_boxes(draw: Draw) -> None:
    chart = draw("plt.boxplot([[], [1, 2]])")
    assert [(box.label, box.median) for box in chart.elements] == [("1", None), ("2", 1.5)]


def test_several_plots_in_one_figure(draw: Draw) -> None:
    chart = draw(
        "figure, (a, b, c) = plt.subplots(3, sharex=True); figure.suptitle('All')\n"
        "a.bar(['k'], [1]); a.set_title('A', loc='left'); b.plot([0, 1]); c.imshow([[1]])"
    )
    assert (chart.type, chart.title) == ("superchart", "All")
    parts = [(part.type, part.title) for part in chart.elements]
    assert parts == [("bar", "A"), ("line", None), ("unknown", None)]
    assert chart.elements[0].elements[0].label == "k"


@pytest.mark.parametrize(
    "code",
    [
        "plt.gca().add_artist(plt.Circle((0, 0), 1))",
        "sns.heatmap([[1, 2]])",
        "sns.violinplot(y=[1, 2, 4])",
        "plt.bar([1, 2], [1, 2]); plt.plot([1, 2], [1, 2])",
        "plt.axes(projection='3d').plot([1, 2], [1, 2], [1, 2])",
    ],
)
def test_other_plots_are_unknown(draw: Draw, code: str) -> None:
    chart = draw(f"{code}\nplt.title('T')")
    assert (chart.type, chart.title, chart.elements) == ("unknown", "T", [])


@pytest.mark.parametrize(
    ("code", "note"),
    [
        ("plt.subplots()", None),
        ("plt.plot(np.zeros(200_001))", "chart: it has more than 200000 points"),
        (
            "plt.plot([1])[0].get_data = lambda: 1 / 0",
            "chart: ZeroDivisionError('division by zero')",
        ),
    ],
)
def test_a_figure_without_a_chart_keeps_its_picture(
    show: Show, code: str, note: str | None
) -> None:
    result = show(f"{IMPORTS}{code}\nplt.show()")
    assert result.png
    assert (result.chart, result.extra.get("paddock/omitted")) == (None, note)
