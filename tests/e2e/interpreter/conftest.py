"""A fleet that offers the real code-interpreter-v1. A test that uses it runs only with --full.

PADDOCK_KEPT_FLEET names a folder, below /var/tmp, in which that fleet's data outlasts the run. The
template's snapshot is then made again only when the image or the guest agent has changed.
"""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import Fleet
from harness.interpreter import build_interpreter, offer_interpreter
from harness.registry import BUILDER_SETTINGS
from harness.world import World


def needs_template(item: pytest.Item) -> bool:
    return "interpreter_fleet" in getattr(item, "fixturenames", ())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in filter(needs_template, items):
        item.add_marker(pytest.mark.full)
        if not shutil.which("micromamba"):
            item.add_marker(pytest.mark.skip(reason="its template is built with micromamba"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    running = [item for item in session.items if not item.get_closest_marker("skip")]
    if any(map(needs_template, running)) and not session.config.getoption("--collect-only"):
        build_interpreter()


@pytest.fixture(scope="session")
def fleet_with_interpreter(world: World) -> Iterator[Fleet]:
    kept = os.environ.get("PADDOCK_KEPT_FLEET")
    with Fleet("--pool-size=0", kept_in=Path(kept) if kept else None) as fleet:
        fleet.configure("egress-gateway", json.dumps(world.gateway_settings))
        fleet.configure("template-builder", json.dumps(BUILDER_SETTINGS))
        offer_interpreter(fleet.up())
        yield fleet


@pytest.fixture(scope="module")
def interpreter_fleet(fleet_with_interpreter: Fleet) -> Iterator[Fleet]:
    """The environment points every SDK at it, so a file uses either this or `fleet`."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in fleet_with_interpreter.variables.items():
            patch.setenv(name, value)
        yield fleet_with_interpreter
