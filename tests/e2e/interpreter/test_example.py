"""examples/data-analysis."""

from pathlib import Path

import pytest
from PIL import Image

from harness.examples import run_example

pytestmark = pytest.mark.usefixtures("interpreter_fleet")


def test_it_plots_its_sample(tmp_path: Path) -> None:
    output = run_example("data-analysis/analyze.py", "--plot", tmp_path / "plot.png")
    totals = ["East: 300", "North: 200", "South: 100", "West: 150"]
    assert output.splitlines()[:-1] == ["6 rows", *totals]
    assert Image.open(tmp_path / "plot.png", formats=["PNG"]).width > 100


def test_it_takes_a_file_as_a_spreadsheet_saves_it(tmp_path: Path) -> None:
    (tmp_path / "in.csv").write_bytes(
        "\ufeffREGION, Revenue\r\nZürich,2\r\n\r\nZürich,3\r\n".encode()
    )
    output = run_example(
        "data-analysis/analyze.py", tmp_path / "in.csv", "--plot", tmp_path / "out"
    )
    assert output.splitlines()[:-1] == ["2 rows", "Zürich: 5"]
