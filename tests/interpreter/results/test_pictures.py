"""Plots and images as results."""

import base64
import io

import pytest
from PIL import Image

from .conftest import Show

PYPLOT = "import matplotlib.pyplot as plt\n"
RED = "from PIL import Image\nred = Image.new('RGB', (3, 2), 'red')\n"


def opened(png: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(png)), formats=["PNG"]).convert("RGB")


@pytest.mark.parametrize(
    "code",
    [
        "plt.bar(['a'], [1], color='red'); plt.show()",
        "plt.bar(['a'], [1], color='red');",
        "figure = plt.Figure(); figure.add_subplot().bar(['a'], [1], color='red'); figure",
    ],
)
def test_a_figure_is_shown_once(show: Show, code: str) -> None:
    result = show(PYPLOT + code)
    picture = opened(result.png)
    assert picture.getpixel((picture.width // 2, picture.height // 2)) == (255, 0, 0)
    assert result.formats() == ["text", "png", "chart"]


def test_a_saved_figure_is_shown(show: Show) -> None:
    result = show(PYPLOT + "plt.figure(figsize=(2, 1)).savefig('a.png', dpi=10); plt.close()")
    assert opened(result.png).size == (20, 10)


@pytest.mark.parametrize(
    "code",
    [
        "red",
        "red.show()",
        "red.save('red.bmp'); assert Image.open('red.bmp').size == (3, 2)",
        "import io; red.save(io.BytesIO(), 'PNG'); red",
    ],
)
def test_an_image_is_shown_once(show: Show, code: str) -> None:
    assert opened(show(RED + code).png).tobytes() == b"\xff\0\0" * 6


@pytest.mark.parametrize("ending", ["", ".show()"])
def test_plotly(show: Show, ending: str) -> None:
    result = show(f"import plotly.express as px\npx.bar(x=['a', 'b'], y=[1, 2]){ending}")
    (trace,) = result.extra["application/vnd.plotly.v1+json"]["data"]
    assert (trace["type"], trace["x"]) == ("bar", ["a", "b"])
    assert "Plotly.newPlot" in result.html
    assert len(result.html) < 100_000, "it holds all of plotly.js"
