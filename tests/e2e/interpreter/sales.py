"""A workbook, the code that plots it, and what that plot must look like."""

import io
from datetime import date
from itertools import groupby

import openpyxl
import pytest
from PIL import Image

ROWS = [
    (date(2025, 1, 6), "North", 120.5),
    (date(2025, 1, 7), "South", 80),
    (date(2025, 2, 3), "North", 79.5),
    (date(2025, 2, 4), "東京", 300),
    (date(2025, 2, 5), "South", 20),
]
TOTALS = {"North": 200, "South": 100, "東京": 300}

READ = "import pandas as pd\nsales = pd.read_excel('sales.xlsx', sheet_name='Sales')\nsales"
PLOT = """
import matplotlib.pyplot as plt

totals = sales.groupby("Region")["Revenue"].sum()
totals.plot.bar(title="Revenue by region", ylabel="Revenue (EUR)", color="red", rot=0)
plt.show()
"""


def workbook() -> bytes:
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Sales")
    for row in [("Day", "Region", "Revenue"), *ROWS]:
        sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def check_picture(png: bytes) -> None:
    """Its red bars are as tall as the totals say."""
    picture = Image.open(io.BytesIO(png), formats=["PNG"]).convert("RGB")
    columns = [
        sum(picture.getpixel((x, y)) == (255, 0, 0) for y in range(picture.height))
        for x in range(picture.width)
    ]
    heights = [max(run) for is_bar, run in groupby(columns, bool) if is_bar]
    scale = max(TOTALS.values()) / max(heights)
    assert [height * scale for height in heights] == pytest.approx(list(TOTALS.values()), abs=3)
