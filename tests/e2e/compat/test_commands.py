"""Commands and terminals, through E2B's unchanged SDK."""

import asyncio
import base64
import contextlib
import hashlib
import time
from collections.abc import Iterator
from typing import Any

import pytest
from e2b import (
    AsyncSandbox,
    AuthenticationException,
    CommandExitException,
    CommandHandle,
    InvalidArgumentException,
    NotFoundException,
    PtySize,
    Sandbox,
    SandboxException,
    TimeoutException,
)

from harness import wait_until
from harness.envd import envd_client, stream_call


@pytest.fixture(scope="module")
def sandbox(sandbox_id: str) -> Sandbox:
    return Sandbox.connect(sandbox_id)


def succeeds(sandbox: Sandbox, command: str) -> bool:
    return sandbox.commands.run(f"({command}) >/dev/null 2>&1; echo $?").stdout == "0\n"


def first_output(handle: CommandHandle) -> str:
    stdout, _, _ = next(iter(handle))
    return stdout or ""


def test_output_and_exit_code(sandbox: Sandbox) -> None:
    with pytest.raises(CommandExitException) as failure:
        sandbox.commands.run("printf 'é\\0\\377'; echo oops >&2; exit 3")
    result = failure.value
    assert (result.stdout, result.stderr) == ("é\0\ufffd", "oops\n")
    assert (result.exit_code, result.error) == (3, "exit status 3")


def test_user_directory_and_variables(sandbox: Sandbox) -> None:
    show = 'echo "$(whoami) $PWD $A"'
    assert sandbox.commands.run(show).stdout == "user /home/user \n"
    result = sandbox.commands.run(show, user="root", cwd="/etc", envs={"A": "$b 'c'"})
    assert (result.stdout, result.error) == ("root /etc $b 'c'\n", None)


def test_bad_starts(sandbox: Sandbox) -> None:
    with pytest.raises(AuthenticationException, match="invalid username: 'stranger'"):
        sandbox.commands.run("true", user="stranger")
    with pytest.raises(InvalidArgumentException, match="/absent"):
        sandbox.commands.run("true", cwd="/absent")
    with pytest.raises(InvalidArgumentException, match="/absent"):
        sandbox.commands.run("true", shell=["/absent", "-c"])
    with pytest.raises(InvalidArgumentException, match="NUL"):
        sandbox.commands.run("true\0")


def test_a_command_ends_with_its_output(sandbox: Sandbox) -> None:
    assert sandbox.commands.run("(sleep 0.5; echo late) & echo early").stdout == "early\nlate\n"


def test_output_beyond_the_replay_buffer_is_whole(sandbox: Sandbox) -> None:
    expected = "".join(f"{number}\n" for number in range(1, 400_001))
    assert sandbox.commands.run("seq 400000").stdout == expected


def test_cat_without_stdin_exits_at_once(sandbox: Sandbox) -> None:
    assert sandbox.commands.run("cat").exit_code == 0


def test_stdin(sandbox: Sandbox) -> None:
    chunks = [bytes([number]) * 100_000 for number in range(10)]
    command = sandbox.commands.run("sha256sum", background=True, stdin=True)
    command.send_stdin("first")
    sandbox.commands.stream_input(command.pid, chunks)
    command.close_stdin()
    digest = hashlib.sha256(b"first" + b"".join(chunks)).hexdigest()
    assert command.wait().stdout == f"{digest}  -\n"


def test_list_and_kill(sandbox: Sandbox) -> None:
    command = sandbox.commands.run("sleep 1000", background=True, envs={"A": "b"}, cwd="/tmp")
    [listed] = (found for found in sandbox.commands.list() if found.pid == command.pid)
    assert (listed.cmd, listed.args) == ("/bin/bash", ["-l", "-c", "sleep 1000"])
    assert (listed.envs, listed.cwd) == ({"A": "b"}, "/tmp")
    with pytest.raises(SandboxException, match="stdin"):
        command.send_stdin("unasked")

    assert command.kill()
    with pytest.raises(CommandExitException) as failure:
        command.wait()
    assert (failure.value.exit_code, failure.value.error) == (-1, "signal: killed")
    assert command.pid not in [found.pid for found in sandbox.commands.list()]
    assert not command.kill()
    with pytest.raises(NotFoundException):
        sandbox.commands.connect(999_999)


def test_kill_leaves_no_descendant(sandbox: Sandbox) -> None:
    child = "trap '' TERM; echo $$; while :; do echo >>ticks; sleep 0.1; done"
    command = sandbox.commands.run('setsid sh -c "$C" & wait', envs={"C": child}, background=True)
    child_pid = int(first_output(command))
    assert succeeds(sandbox, f"kill -0 {child_pid}")
    assert command.kill()
    assert not succeeds(sandbox, f"kill -0 {child_pid}")


def listener(port: int) -> str:
    """A command that listens, and then makes a file named after the port."""
    script = f"s = _socket.socket(); s.bind(('', {port})); s.listen(); open('{port}', 'w')"
    return f'python3 -S -c "import _socket, time; {script}; time.sleep(1000)"'


def listens(sandbox: Sandbox, port: int) -> bool:
    return succeeds(sandbox, f": </dev/tcp/127.0.0.1/{port}")


# A busy machine may not get a guest through the set-up within the first time limits.
LIMITS = (2, 4, 8, 16, 32)


def test_a_time_limit_ends_a_parent_and_its_listening_child(sandbox: Sandbox) -> None:
    for limit in LIMITS:
        with pytest.raises(TimeoutException):
            sandbox.commands.run(f"{listener(8001)} & wait", timeout=limit)
        wait_until(lambda: not sandbox.commands.list(), "the parent to end")
        if sandbox.files.exists("8001"):
            break
    assert sandbox.files.exists("8001")
    assert not listens(sandbox, 8001)


def test_a_server_outlives_its_command_and_that_commands_time_limit(sandbox: Sandbox) -> None:
    for limit in LIMITS:
        with contextlib.suppress(TimeoutException):
            sandbox.commands.run(f"{listener(8002)} >/dev/null 2>&1 &", timeout=limit)
            break
    time.sleep(limit)
    wait_until(lambda: listens(sandbox, 8002), "the server to listen")


def test_a_stalled_reader_does_not_hold_up_another(sandbox: Sandbox) -> None:
    stalled = sandbox.commands.run("yes tick", background=True, timeout=0, retain_output=False)
    received = 0
    # More than all the buffers on the way to the stalled reader can hold.
    for stdout, _, _ in sandbox.commands.connect(stalled.pid, timeout=300, retain_output=False):
        received += len(stdout or "")
        if received > 24 * 2**20:
            break
    assert stalled.kill()
    assert any("fell behind" in (stderr or "") for _, stderr, _ in stalled)


def test_connect_replays_nothing(sandbox: Sandbox) -> None:
    command = sandbox.commands.run("echo before; head -1", background=True, stdin=True)
    assert first_output(command) == "before\n"
    command.disconnect()
    again = sandbox.commands.connect(command.pid)
    again.send_stdin("after\n")
    assert again.wait().stdout == "after\n"


def test_a_terminal_can_be_resized_and_joined_again(sandbox: Sandbox) -> None:
    created = sandbox.pty.create(PtySize(rows=24, cols=80), timeout=0)
    created.disconnect()
    terminal = sandbox.pty.connect(created.pid)
    sandbox.pty.resize(terminal.pid, PtySize(rows=31, cols=101))
    sandbox.pty.send_stdin(terminal.pid, b"echo $TERM $(stty size); exit\n")
    screen = bytearray()
    assert terminal.wait(on_pty=screen.extend).stdout == ""
    assert b"xterm-256color 31 101\r\n" in screen


def test_keepalives_tags_and_sigterm(sandbox: Sandbox) -> None:
    envd = envd_client(sandbox)
    script = "trap 'echo caught; exit' TERM; echo ready; while :; do sleep 0.2; done"
    request = {"process": {"cmd": "sh", "args": ["-c", script]}, "tag": "mine"}
    frames = stream_call(envd, "/process.Process/Start", request, {"Keepalive-Ping-Interval": "1"})

    def output(text: bytes) -> Any:
        return {"event": {"data": {"stdout": base64.b64encode(text).decode()}}}

    keepalive: Any = {"event": {"keepalive": {}}}
    others: Iterator[Any] = (frame for frame in frames if frame != keepalive)
    assert next(frames)["event"]["start"]["pid"] > 1
    assert next(others) == output(b"ready\n")
    assert next(frames) == keepalive
    signal = {"process": {"tag": "mine"}, "signal": "SIGNAL_SIGTERM"}
    assert envd.post("/process.Process/SendSignal", json=signal).json() == {}
    end = {"event": {"end": {"exited": True, "status": "exit status 0"}}}
    assert list(others) == [output(b"caught\n"), end, {}]


@pytest.mark.concurrent
def test_the_async_sdk_runs_commands_side_by_side(sandbox_id: str) -> None:
    async def run_all() -> list[str]:
        sandbox = await AsyncSandbox.connect(sandbox_id)
        results = await asyncio.gather(*(sandbox.commands.run(f"echo {n}") for n in range(8)))
        return [result.stdout for result in results]

    assert asyncio.run(run_all()) == [f"{n}\n" for n in range(8)]
