"""Does ahead of time what a kernel's first analysis would wait for."""

import functools
import importlib
import io
import logging
from collections.abc import Callable

_MODULES = (
    "numpy.random",
    "pandas",
    "matplotlib.pyplot",
    "PIL.ImageShow",
    "openpyxl",
    "requests",
    "scipy.stats",
    "seaborn",
    "sklearn.cluster",
    "sklearn.ensemble",
    "sklearn.linear_model",
    "sklearn.model_selection",
    "plotly.express",
    "nbformat",
)


def preload() -> None:
    """Imports the common packages and uses them once, since they load much only then.

    It needs no shell, and leaves no Python thread, file or figure, so the process can fork.
    A package that is missing or broken is passed over: its user will see why on importing it.
    """
    for name in _MODULES:
        _attempt(name, functools.partial(importlib.import_module, name))
    for rehearse in (_read_a_table, _draw_with_matplotlib, _draw_with_plotly):
        _attempt(rehearse.__name__, rehearse)


def _attempt(name: str, step: Callable[[], object]) -> None:
    try:
        step()
    except ModuleNotFoundError:
        pass
    except Exception as failure:
        logging.getLogger(__name__).warning("could not preload %s: %r", name, failure)


def _read_a_table() -> None:
    import pandas

    from paddock_results.tables import first_rows

    frame = pandas.read_csv(io.StringIO("day,count\n2000-01-01,1\n"), parse_dates=["day"])
    first_rows(frame)
    frame.to_html()
    frame.describe().to_string()
    workbook = io.BytesIO()
    frame.to_excel(workbook)
    pandas.read_excel(workbook)


def _draw_with_matplotlib() -> None:
    """Without pyplot, whose backend can set itself up only in a shell."""
    import pandas
    from matplotlib.figure import Figure

    from paddock_results.charts import describe_figure

    figure = Figure()
    axes = figure.add_subplot()
    pandas.Series([1, 2]).plot.bar(ax=axes, title="$x^2$", legend=True)
    figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")
    describe_figure(figure)


def _draw_with_plotly() -> None:
    import plotly.express  # type: ignore[import-untyped]

    plotly.express.line(x=[0, 1], y=[0, 1]).to_json()
