"""What the image of code-interpreter-v1 promises, apart from what its server does."""

from collections.abc import Iterator

import pytest

from harness import Fleet
from harness.interpreter import TEMPLATE
from harness.output import output_of
from harness.waiting import wait_until
from harness.world.registries import WHEEL_NAME, wheel
from paddock import Sandbox

HEALTH = "curl --fail --silent http://127.0.0.1:49999/health"


@pytest.fixture(scope="module")
def interpreter(interpreter_fleet: Fleet) -> Iterator[Sandbox]:
    with Sandbox.create(TEMPLATE) as sandbox:
        yield sandbox


def test_it_starts_in_its_own_shape_with_the_server_ready(interpreter: Sandbox) -> None:
    info = interpreter.info()
    assert (info.vcpus, info.memory_mib) == (2, 2048)
    output_of(interpreter, HEALTH)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("python -c 'import sys; print(sys.version_info[:2])'", "(3, 13)"),
        ("sudo python3 -c 'import sys; print(sys.prefix)'", "/opt/runtimes"),
        ("node --version | cut -d. -f1", "v22"),
        ("command -v pytest", "/opt/runtimes/bin/pytest"),
        ("python -v -c 'import nltk' 2>&1 | grep -c \"^# created '\" || true", "0"),
        ("find /opt -maxdepth 3 -name conda-meta -o -maxdepth 3 -name .package-lock.json", ""),
    ],
    ids=lambda value: value[:24],
)
def test_a_promise_holds(interpreter: Sandbox, script: str, expected: str) -> None:
    assert output_of(interpreter, script) == expected


def test_pip_adds_to_the_python_of_the_kernel(interpreter: Sandbox) -> None:
    package = interpreter.files.write(WHEEL_NAME, wheel())
    interpreter.run(["pip", "install", "--no-index", package.path], check=True)
    assert interpreter.run_code("import answer; answer.VALUE").text == "42"


def test_the_server_is_back_after_a_boot_from_the_disk(interpreter_fleet: Fleet) -> None:
    with Sandbox.create(TEMPLATE, env={"GREETING": "hello"}) as sandbox:
        sandbox.pause(disk_only=True)
        sandbox.resume()
        wait_until(lambda: sandbox.run(HEALTH).exit_code == 0, "the server", timeout=500)
        assert sandbox.run_code("import os; os.environ['GREETING']").text == "hello"
