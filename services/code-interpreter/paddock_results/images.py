"""Pillow's images as results."""

import functools
from typing import Any

from IPython.display import display
from PIL import Image, ImageShow


def display_on_show_and_save() -> None:
    """As on E2B, only a save to a path given as `str` counts. matplotlib's `savefig` makes one."""
    ImageShow.register(ImageShow.IPythonViewer, order=0)
    save = Image.Image.save

    @functools.wraps(save)
    def save_and_display(self: Image.Image, fp: Any, *arguments: Any, **options: Any) -> None:
        save(self, fp, *arguments, **options)
        if isinstance(fp, str):
            display(self)  # type: ignore[no-untyped-call]

    Image.Image.save = save_and_display  # type: ignore[method-assign]
