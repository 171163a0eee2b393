"""PADDOCK_LOAD_MINUTES sets the length of the long run. `pytest -s` shows its figures."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import BIN_DIR, Fleet
from harness.cli import RELEASE_DIR
from harness.guest import Guest
from harness.world import World
from load.growth import MIN_SAMPLES, Sample, grown, levels, take_sample
from load.workload import Agent, Clerk

MINUTES = float(os.environ.get("PADDOCK_LOAD_MINUTES", "30"))


def series(name: str, values: Sequence[int]) -> list[Sample]:
    return [{name: value} for value in values]


def test_a_leak_counts_as_growth_but_a_start_and_a_spike_do_not() -> None:
    assert grown(series("descriptors of x", range(50, 90))) == ["descriptors of x"]
    assert grown(series("KiB of x", range(50_000, 70_000, 500))) == ["KiB of x"]
    assert grown(series("KiB of x", [*range(0, 50_000, 5000), *[50_000] * 30])) == []
    assert grown(series("descriptors of x", [*[50] * 38, 500, 50])) == []


@contextmanager
def fleet_of(programs: Path, world: World) -> Iterator[Fleet]:
    with Fleet("--pool-size=1", programs=programs) as fleet:
        fleet.configure("egress-gateway", json.dumps(world.gateway_settings))
        # Each snapshot adds to this cache, which at its usual size would fill for an hour.
        fleet.configure("snapshot-store", "manifest_cache.size: 8M")
        yield fleet.up()


def service_pids(fleet: Fleet) -> dict[str, int]:
    return {each["name"]: each["pid"] for each in fleet.status()["services"]}


def run_rounds(fleet: Fleet, world: World, folder: Path, minutes: float) -> list[Sample]:
    """In a round all the jobs run at once. A sample is taken after each, when nothing is open."""
    samples: list[Sample] = []
    with Guest(fleet, world) as guest:
        clerk = Clerk(fleet, world, guest.client, guest.tenant.api_key, folder)
        jobs = clerk.jobs() + Agent(guest).jobs()
        end = time.monotonic() + 60 * minutes
        with ThreadPoolExecutor(len(jobs)) as pool:
            while time.monotonic() < end or len(samples) < MIN_SAMPLES:
                for running in [pool.submit(job) for job in jobs]:
                    running.result()
                world.forget()
                samples.append(take_sample(fleet))
    return samples


@pytest.mark.full
@pytest.mark.concurrent
def test_every_service_outlasts_a_short_load(world: World, tmp_path: Path) -> None:
    with fleet_of(BIN_DIR, world) as fleet:
        services = service_pids(fleet)
        run_rounds(fleet, world, tmp_path, minutes=0)
        assert service_pids(fleet) == services


@pytest.mark.full
@pytest.mark.skipif(
    not (RELEASE_DIR / "paddock").exists(), reason="tests/run.sh --full makes the release build"
)
@pytest.mark.timeout(60 * MINUTES + 3600)
def test_a_mixed_load_leaves_memory_and_descriptors_flat(world: World, tmp_path: Path) -> None:
    """On the release build, since a sanitizer has an allocator and growing records of its own."""
    with fleet_of(RELEASE_DIR, world) as fleet:
        services = service_pids(fleet)
        samples = run_rounds(fleet, world, tmp_path, MINUTES)
        assert service_pids(fleet) == services

    measured = levels(samples)
    print(f"\n{len(samples)} rounds; the medians of their second and last quarters:")
    for name, (early, late) in measured.items():
        print(f"{name:56}{early:10.0f}{late:10.0f}")
    assert any("egress-proxy" in name for name in measured), "the proxy did not last"
    assert grown(samples) == []
