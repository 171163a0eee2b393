"""What each process of a fleet holds, and whether that grows."""

import os
from collections.abc import Mapping, Sequence
from statistics import median

from harness import Fleet
from harness.processes import process_may_end

Sample = Mapping[str, int]

MIN_SAMPLES = 8
# Pools of connections and threads, and an allocator's free lists, come and go by this much.
SLACK = {"descriptors": 8, "KiB": 4096}
MEMORY_SHARE = 0.05


def take_sample(fleet: Fleet) -> Sample:
    """Of each process by its pid. Memory that a file backs is left out."""
    sample = {}
    for process in fleet.processes("paddock", "nats"):
        with process_may_end():
            name = f"{process.name} ({process.pid})"
            sample[f"descriptors of {name}"] = len(os.listdir(f"/proc/{process.pid}/fd"))
            if not process.name.startswith("nats"):  # it keeps a day's events
                sample[f"KiB of {name}"] = int(process.status()["RssAnon"].split()[0])
    return sample


def levels(samples: Sequence[Sample]) -> dict[str, tuple[float, float]]:
    """The medians of the second and the last quarter. The first is for caches and pools to fill."""
    assert len(samples) >= MIN_SAMPLES
    quarter = len(samples) // 4
    spans = samples[quarter : 2 * quarter], samples[-quarter:]
    lasting = [name for name in samples[quarter] if all(name in each for each in samples[quarter:])]
    return {
        name: (median(each[name] for each in spans[0]), median(each[name] for each in spans[1]))
        for name in sorted(lasting)
    }


def has_grown(name: str, early: float, late: float) -> bool:
    unit = name.partition(" ")[0]
    return late - early > max(SLACK[unit], MEMORY_SHARE * early if unit == "KiB" else 0)


def grown(samples: Sequence[Sample]) -> list[str]:
    return [name for name, pair in levels(samples).items() if has_grown(name, *pair)]
