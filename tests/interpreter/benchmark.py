"""Times the first uses of new sandboxes of code-interpreter-v1, on the fleet of `paddock env`.

Usage: python tests/interpreter/benchmark.py [SAMPLES]
"""

import statistics
import sys
import time
from collections.abc import Iterator

from paddock import Sandbox

PLOT = "import matplotlib.pyplot as plt; plt.bar(['a', 'b', 'c'], [1, 2, 3]); plt.show()"
TABLE = "import pandas; pandas.DataFrame({'a': range(100)}).describe()"


def sample() -> Iterator[tuple[str, float]]:
    """The steps of one sandbox, each with its seconds."""
    begun = time.perf_counter()
    with Sandbox.create("code-interpreter-v1", ephemeral=True, skip_pool=True) as sandbox:
        assert sandbox.run_code("6 * 7").text == "42"
        yield "From create to the first result", time.perf_counter() - begun
        for name, code, form in (
            ("The first plot", PLOT, "png"),
            ("The first table", TABLE, "data"),
            ("A later plot", PLOT, "png"),
            ("A later result", "6 * 7", "text"),
        ):
            begun = time.perf_counter()
            assert getattr(sandbox.run_code(code, check=True).results[0], form)
            yield name, time.perf_counter() - begun
        begun = time.perf_counter()
        sandbox.contexts.create()
        yield "A new Python context", time.perf_counter() - begun


def main(count: int) -> None:
    dict(sample())  # fills the host's caches
    samples = [dict(sample()) for _ in range(count)]
    print("| | p50 | Worst |\n|---|---|---|")
    for name in samples[0]:
        times = [1000 * each[name] for each in samples]
        print(f"| {name} | {statistics.median(times):,.0f} ms | {max(times):,.0f} ms |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
