"""An IPython extension that turns tables, plots and images into results.

It loads without the data packages: each part applies only where its package is installed.
"""

from importlib.util import find_spec

from IPython.core.interactiveshell import InteractiveShell

from paddock_results.formatter import ResultFormatter
from paddock_results.preloading import preload

__all__ = ["load_ipython_extension", "preload"]


def load_ipython_extension(shell: InteractiveShell) -> None:
    formatters = shell.display_formatter
    assert formatters is not None
    formatters.mimebundle_formatter = ResultFormatter(parent=formatters)
    if find_spec("matplotlib"):
        _show_matplotlib(shell)
    if find_spec("PIL"):
        _show_pillow()
    if find_spec("plotly"):
        _show_plotly()


def _show_matplotlib(shell: InteractiveShell) -> None:
    from paddock_results.charts import boxes

    boxes.record_statistics()
    shell.enable_matplotlib("inline")  # type: ignore[no-untyped-call]


def _show_pillow() -> None:
    from paddock_results import images

    images.display_on_show_and_save()


def _show_plotly() -> None:
    """One result for each figure, whose HTML needs no earlier result."""
    from plotly.io import renderers  # type: ignore[import-untyped]
    from plotly.io.base_renderers import HtmlRenderer  # type: ignore[import-untyped]

    renderers["html"] = HtmlRenderer(connected=True)
    renderers.default = "plotly_mimetype+html"
