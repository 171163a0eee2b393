"""The code interpreter without a VM: its server on loopback, real kernels, and E2B's client.

All of it runs in a network namespace with no route out.
"""

import os
from collections.abc import Iterator

import pytest
from e2b_code_interpreter import Sandbox
from served import NPM_PACKAGES, Server
from template_python import fetch_template_python

from harness.isolation import leave_network
from harness.packages import fetch_packages


def pytest_configure() -> None:
    for name in [name for name in os.environ if name.startswith("E2B_")]:
        del os.environ[name]
    os.environ["E2B_DOMAIN"] = "paddock.invalid"


def pytest_collection_finish(session: pytest.Session) -> None:
    if not session.config.getoption("--collect-only"):
        fetch_packages(NPM_PACKAGES)
        fetch_template_python()
        leave_network()


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with Server(tmp_path_factory.mktemp("shared")) as shared:
        yield shared


@pytest.fixture(scope="session")
def sandbox(server: Server) -> Sandbox:
    return server.sandbox
