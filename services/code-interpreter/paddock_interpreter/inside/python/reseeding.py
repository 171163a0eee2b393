"""Gives each copy of a process its own random numbers, unless its code has chosen a seed."""

import functools
import os
import random
import ssl
import sys
from typing import Any

seeded_by_code = False


def watch_seeds() -> None:
    """`random` does not remember whether it was given a seed."""
    seed = random.seed

    @functools.wraps(seed)
    def watched(a: Any = None, version: int = 2) -> None:
        global seeded_by_code
        seed(a, version)
        seeded_by_code = a is not None

    random.seed = watched


def reseed() -> None:
    ssl.RAND_add(os.urandom(32), 32)
    if not seeded_by_code:
        random.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        reseed_numpy(numpy_random.get_bit_generator())


def reseed_numpy(generator: Any) -> None:
    # `numpy.random.seed` removes the sequence. Setting the state leaves it.
    if generator.seed_seq is not None:
        generator.state = type(generator)().state
