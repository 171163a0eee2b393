from collections.abc import Iterator

import pytest

from .mock_api import MockApi


@pytest.fixture
def api() -> Iterator[MockApi]:
    mock = MockApi()
    yield mock
    mock.close()
