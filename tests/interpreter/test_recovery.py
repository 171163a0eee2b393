"""Clients that go away, and kernels and servers that die."""

import os
import signal
from collections.abc import Iterator

import pytest
from e2b import TimeoutException
from e2b_code_interpreter import Sandbox
from served import Server, language, read_until, stdout
from template_python import template_python

from harness import Process, wait_until

SHOW_KEPT = {"python": "print(kept)", "js": "console.log(kept)", "bash": "echo $kept"}
SHOW_PID = {"python": "import os; print(os.getpid())", "bash": "echo $$"}


@pytest.fixture(scope="module")
def impatient(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """A second server, for tests that harm it. It also shows that the template's Python works."""
    options = ("--patience=0.3", "--no-preload")
    with Server(tmp_path_factory.mktemp("impatient"), *options, python=template_python()) as server:
        yield server


def kernel_of(sandbox: Sandbox, name: str) -> Process:
    return Process(int(stdout(sandbox.run_code(SHOW_PID[name], name))))


@pytest.mark.parametrize(
    ("name", "endless"),
    [
        language("python", "print('begun')\nwhile True: pass"),
        language("python", "while True: print('begun')"),
        language("python", "import asyncio; print('begun'); await asyncio.sleep(1000)"),
        language("js", "console.log('begun'); for (;;);"),
        language("js", "for (;;) console.log('begun')"),
        language("js", "await null; console.log('begun'); await new Promise(() => {})"),
        language("bash", "echo begun; while true; do :; done"),
        language("bash", "echo begun; sleep 1000; sleep 1000"),
    ],
)
def test_code_is_interrupted_when_its_client_leaves(
    server: Server, sandbox: Sandbox, name: str, endless: str
):
    sandbox.run_code(f"kept={len(endless)}", name)
    with server.execute(endless, language=name, env_vars={"BRIEF": "set"}) as reply:
        read_until(reply, "begun")
    assert stdout(sandbox.run_code(SHOW_KEPT[name], name)) == f"{len(endless)}\n"
    if name == "bash":
        assert stdout(sandbox.run_code("echo ${BRIEF-unset}", name)) == "unset\n"


def test_the_clients_timeout_is_an_interrupt(sandbox: Sandbox):
    with pytest.raises(TimeoutException):
        sandbox.run_code("import time; time.sleep(1000)", timeout=0.3)
    assert sandbox.run_code("1 + 1").text == "2"


@pytest.mark.parametrize(
    ("name", "code", "how"),
    [
        language("python", "import os; print('last'); os._exit(3)", "exited with status 3"),
        language("python", "import ctypes; print('last'); ctypes.string_at(0)", "Segmentation"),
        language("js", "console.log('last'); process.exit(3)", "exited with status 3"),
        language("bash", "echo last; kill -KILL $$", "out of memory"),
    ],
)
def test_a_dead_kernel_is_an_error_and_is_replaced(
    sandbox: Sandbox, name: str, code: str, how: str
):
    execution = sandbox.run_code(code, name)
    assert (execution.error.name, execution.logs.stdout) == ("KernelDied", ["last\n"])
    assert how in execution.error.value
    after = sandbox.run_code(f"kept=1; {SHOW_KEPT[name]}", name)
    assert (stdout(after), after.logs.stderr, after.execution_count) == ("1\n", [], 1)


def test_code_that_ignores_interrupts_costs_its_kernel(impatient: Server):
    deaf = "import signal, time; signal.signal(2, signal.SIG_IGN); print('deaf'); time.sleep(1000)"
    with impatient.execute(deaf) as reply:
        read_until(reply, "deaf")
    after = impatient.sandbox.run_code("1 + 1")
    assert (after.text, after.execution_count) == ("2", 1)
    assert "ignored its interrupts" in after.logs.stderr[0]


def test_a_dead_server_is_replaced_and_leaves_no_kernel(impatient: Server):
    kernels = [kernel_of(impatient.sandbox, name) for name in SHOW_PID]
    with impatient.execute("echo begun; while true; do :; done", language="bash") as reply:
        read_until(reply, "begun")
        os.kill(impatient.pid, signal.SIGKILL)
        wait_until(lambda: not any(kernel.lives for kernel in kernels), "the kernels' end")
    wait_until(impatient.healthy, "a new server")
    assert impatient.sandbox.run_code("1 + 1").text == "2"


def test_new_kernels_are_forks_until_the_packages_change(impatient: Server):
    def fork_server() -> str:
        with impatient.context() as context:
            code = "import psutil; psutil.Process().parent().ppid()"
            return impatient.sandbox.run_code(code, context=context).text

    impatient.sandbox.run_code("kept = 'older'")
    first = fork_server()
    assert fork_server() == first
    (impatient.site / "package-1.dist-info").mkdir()
    second = fork_server()
    (impatient.site / "package-1.dist-info").rename(impatient.site / "package-2.dist-info")
    assert len({first, second, fork_server()}) == 3
    assert impatient.sandbox.run_code("kept").text == "older"
