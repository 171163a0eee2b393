"""Sums a CSV file's revenue by region in a sandbox, and saves a plot of it.

    python analyze.py [FILE.csv] [--plot revenue.png]

The two cells stand in for a model's code. They need the template code-interpreter-v1.
"""

import argparse
import sys
from pathlib import Path

from paddock import PaddockError, Sandbox

LOAD = """
import pandas as pd

sales = pd.read_csv("sales.csv").rename(columns=lambda name: name.strip().lower())
len(sales)
"""
# The kernel keeps its variables, so this one has `sales`.
PLOT = """
import matplotlib.pyplot as plt

totals = sales.groupby("region")["revenue"].sum()
totals.plot.bar(title="Revenue by region", ylabel="Revenue (EUR)", rot=0)
plt.show()
"""


def analyze(sandbox: Sandbox, data: Path, picture: Path) -> None:
    sandbox.files.upload(data, "sales.csv")
    print(sandbox.run_code(LOAD, check=True).text, "rows")
    (plot,) = sandbox.run_code(PLOT, check=True).results
    assert plot.png and plot.chart
    picture.write_bytes(plot.png)
    # A plot also comes as data, which a model can read without seeing it.
    for bar in plot.chart.bars:
        print(f"{bar.label}: {bar.value:g}")
    print("The plot is in", picture)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    sample = Path(__file__).with_name("sales.csv")
    parser.add_argument("data", nargs="?", type=Path, default=sample, help="default: a sample")
    parser.add_argument("--plot", type=Path, default=Path("revenue.png"))
    arguments = parser.parse_args()
    try:
        with Sandbox.create("code-interpreter-v1", timeout=3600) as sandbox:
            analyze(sandbox, arguments.data, arguments.plot)
    except (PaddockError, OSError) as error:
        sys.exit(f"analyze.py: {error}")


if __name__ == "__main__":
    main()
