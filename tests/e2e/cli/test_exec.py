"""`run`, `sandbox exec` and `sandbox shell`."""

import base64
import contextlib
import fcntl
import hashlib
import json
import os
import pty
import random
import signal
import struct
import subprocess
import termios
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pytest

from harness import Cli, Fleet, Process, wait_until

Started = tuple[subprocess.Popen[bytes], IO[bytes], IO[bytes]]


@contextlib.contextmanager
def started(cli: Cli, *args: str) -> Iterator[Started]:
    """A command that has printed the line "ready", with its stdin and stdout."""
    with cli.start(*args) as process:
        assert process.stdin and process.stdout
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process, process.stdin, process.stdout
        finally:
            process.kill()


def labelled(cli: Cli, label: str) -> Any:
    return cli.json("sandbox list", "--label", label)["sandboxes"]


def test_run_computes_on_a_guest_kernel_and_leaves_no_sandbox(cli: Cli, fleet: Fleet) -> None:
    program = "print(6*7); import os; print(os.uname().release)"
    result = cli("run", "-l", "test=answer", "--", "python3", "-c", program)
    guest_kernel = (fleet.images_dir / "kernel-release").read_text().strip()
    assert (result.stdout.split(), result.stderr) == (["42", guest_kernel], "")
    assert not labelled(cli, "test=answer")


def test_run_deletes_its_sandbox_when_the_command_cannot_start(cli: Cli) -> None:
    result = cli("run", "-l", "test=missing", "no-such-program", check=False)
    assert result.returncode == 127
    assert "no-such-program" in result.stderr
    assert not labelled(cli, "test=missing")


def test_insistent_interrupts_end_a_run_that_ignores_them(cli: Cli) -> None:
    script = "trap '' TERM; echo ready; sleep 1000"
    with started(cli, "run", "-l", "test=deaf", "sh", "-c", script) as (process, _, _):

        def has_ended() -> bool:
            process.terminate()
            return process.poll() is not None

        wait_until(has_ended, "the CLI to give up")
        assert process.returncode == 128 + signal.SIGTERM
    assert not labelled(cli, "test=deaf")


def test_the_sandbox_of_a_killed_run_expires(cli: Cli) -> None:
    with started(cli, "run", "-l", "test=killed", "sh", "-c", "echo ready; sleep 1000"):
        pass
    (sandbox,) = labelled(cli, "test=killed")
    cli("sandbox", "delete", sandbox["id"])
    assert sandbox["expireTime"] > sandbox["createTime"]
    assert sandbox["lifecycle"]["onTimeout"] == "TIMEOUT_ACTION_DELETE"
    assert sandbox["lifecycle"]["ephemeral"]


@pytest.mark.full
def test_a_run_renews_its_sandbox_while_its_output_waits(cli: Cli) -> None:
    with started(cli, "run", "-l", "test=renewed", "sh", "-c", "echo ready; yes") as running:
        first = labelled(cli, "test=renewed")[0]["expireTime"]
        wait_until(lambda: labelled(cli, "test=renewed")[0]["expireTime"] > first, "a renewal")
        process, _, stdout = running
        stdout.close()
        assert process.wait() == 128 + signal.SIGPIPE
    assert not labelled(cli, "test=renewed")


def test_streams_and_exit_code_are_passed_on(cli: Cli, sandbox_id: str) -> None:
    script = 'cat; echo "$1 $A $PWD $(whoami)" >&2; exit 7'
    options = ("-e", "A=1=2", "-C", "/etc", "-u", "root")
    argv = ("sh", "-c", script, "-", "a  '$b\udcff")
    result = cli("sandbox", "exec", sandbox_id, *options, *argv, stdin="in\0\udcfe", check=False)
    assert (result.returncode, result.stdout) == (7, "in\0\udcfe")
    assert result.stderr == "a  '$b\udcff 1=2 /etc root\n"


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (("sh", "-c", "kill -KILL $$"), 128 + signal.SIGKILL),
        (("--timeout=1s", "sleep", "100"), 124),
        (("--user=nobody-at-all", "true"), 125),
        (("sh", "-c", "sleep 100 & exit 0"), 0),
    ],
)
def test_exit_codes(cli: Cli, sandbox_id: str, args: tuple[str, ...], code: int) -> None:
    assert cli("sandbox", "exec", sandbox_id, *args, check=False).returncode == code


def test_files_serve_as_stdin_and_stdout(cli: Cli, sandbox_id: str, tmp_path: Path) -> None:
    data = random.Random(1).randbytes(5 << 20)
    (tmp_path / "in").write_bytes(data)
    with (tmp_path / "in").open("rb") as source, (tmp_path / "out").open("wb") as sink:
        command = ("sandbox", "exec", sandbox_id)
        assert cli.start(*command, "--no-stdin", "cat", stdin=source, stdout=sink).wait() == 0
        assert source.tell() == 0
        assert cli.start(*command, "cat", stdin=source, stdout=sink).wait() == 0
    assert hashlib.sha256((tmp_path / "out").read_bytes()).digest() == hashlib.sha256(data).digest()


def test_a_command_need_not_read_its_endless_input(cli: Cli, sandbox_id: str) -> None:
    with open("/dev/zero", "rb") as endless:
        process = cli.start("sandbox", "exec", sandbox_id, "head", "-c3", stdin=endless)
        assert (process.communicate()[0], process.returncode) == (b"\0\0\0", 0)


def test_a_full_disk_for_the_output_is_an_error(cli: Cli, sandbox_id: str) -> None:
    with open("/dev/full", "wb") as full:
        process = cli.start(
            "sandbox", "exec", sandbox_id, "id", stdout=full, stderr=subprocess.PIPE
        )
        assert b"No space left" in process.communicate()[1]
        assert process.returncode == 125


def test_a_stalled_reader_holds_the_command_up(cli: Cli, sandbox_id: str) -> None:
    script = "echo ready; exec dd if=/dev/zero bs=64k count=100000 status=none"
    with started(cli, "sandbox", "exec", sandbox_id, "sh", "-c", script) as (process, _, _):
        seen = [-1]

        def has_stalled() -> bool:
            counters = cli("sandbox", "exec", sandbox_id, "sh", "-c", "cat /proc/$(pgrep -x dd)/io")
            seen.append(int(counters.stdout.split()[3]))
            return len(set(seen[-3:])) == 1

        wait_until(has_stalled, "dd to block")
        assert seen[-1] < 64 << 20
        assert Process(process.pid).lives
    cli("sandbox", "exec", sandbox_id, "pkill", "-x", "dd")


def test_a_closed_pipe_ends_the_command(cli: Cli, sandbox_id: str) -> None:
    script = "trap '' PIPE; echo ready; while :; do echo more; done"
    with started(cli, "sandbox", "exec", sandbox_id, "sh", "-c", script) as (process, _, stdout):
        stdout.close()
        assert process.wait() == 128 + signal.SIGPIPE
    assert "echo more" not in cli("sandbox", "exec", sandbox_id, "ps", "-eww", "-o", "args").stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signals_reach_the_command(cli: Cli, sandbox_id: str, number: signal.Signals) -> None:
    script = f"trap 'echo caught; exit 9' {int(number)}; echo ready; while :; do sleep 1; done"
    attentive = cli.under("env", "--default-signal")
    with started(attentive, "sandbox", "exec", sandbox_id, "sh", "-c", script) as running:
        process, _, stdout = running
        process.send_signal(number)
        assert (stdout.read(), process.wait()) == (b"caught\n", 9)


def test_a_command_rides_out_a_restart_of_the_gateway(fleet: Fleet, sandbox_id: str) -> None:
    with started(
        fleet.cli, "sandbox", "exec", sandbox_id, "sh", "-c", "echo ready; cat"
    ) as running:
        process, stdin, stdout = running
        fleet.kill("api-gateway")
        stdin.write(b"typed meanwhile\n")
        stdin.close()
        fleet.up()
        assert (stdout.read(), process.wait()) == (b"typed meanwhile\n", 0)


@pytest.mark.parametrize("service", ["api-gateway", "host-worker-1"])
def test_input_that_is_cut_off_arrives_once(
    fleet: Fleet, sandbox_id: str, tmp_path: Path, service: str
) -> None:
    data = random.Random(3).randbytes(3 << 20)
    (tmp_path / "in").write_bytes(data)
    # The first chunk is larger than a pipe, so it is half delivered when the service dies.
    gate = f"/tmp/{service}"
    script = f"(head -c 1; echo ready >&3; until rm {gate}; do sleep 1; done; cat) 2>&- | sha256sum"
    command = ("sandbox", "exec", sandbox_id, "sh", "-c", f"exec 3>&1; {script}")
    with (tmp_path / "in").open("rb") as source, fleet.cli.start(*command, stdin=source) as process:
        assert process.stdout and process.stdout.readline() == b"ready\n"
        fleet.restart(service)
        fleet.cli("sandbox", "exec", sandbox_id, "touch", gate)
        assert process.stdout.read().decode().split()[0] == hashlib.sha256(data).hexdigest()


def test_json_has_a_line_for_each_event(cli: Cli, sandbox_id: str) -> None:
    script = "printf out; printf err >&2; exit 3"
    result = cli("sandbox", "exec", "--json", sandbox_id, "sh", "-c", script, check=False)
    first, *output, last = map(json.loads, result.stdout.splitlines())
    assert first["started"]["pid"] > 0
    assert last["exited"]["code"] == result.returncode == 3
    for name, expected in (("stdoutData", b"out"), ("stderrData", b"err")):
        assert b"".join(base64.b64decode(event.get(name, "")) for event in output) == expected


def test_shell_without_a_terminal_reads_a_script(cli: Cli, sandbox_id: str) -> None:
    assert cli("sandbox", "shell", sandbox_id, stdin="echo $((6*7))\n").stdout == "42\n"


def test_shell_has_a_raw_terminal_that_follows_the_window(cli: Cli, sandbox_id: str) -> None:
    window, device = pty.openpty()
    os.set_blocking(window, False)
    screen = bytearray()

    def resize(rows: int, columns: int) -> None:
        fcntl.ioctl(window, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def shows(text: bytes, typed: bytes = b"") -> bool:
        os.write(window, typed)
        with contextlib.suppress(BlockingIOError):
            screen.extend(os.read(window, 65536))
        return text in screen

    resize(31, 101)
    cooked = termios.tcgetattr(device)
    on_terminal = cli.under("setsid", "--ctty")
    shell = on_terminal.start("sandbox", "shell", sandbox_id, stdin=device, stdout=device)
    try:
        wait_until(lambda: shows(b"$ "), "a prompt")
        os.write(window, b"stty size\r")
        wait_until(lambda: shows(b"31 101"), "the first size")
        resize(40, 132)
        wait_until(lambda: shows(b"40 132", typed=b"stty size\r"), "the new size")

        os.write(window, b"sh -c 'echo $((6*7))asleep; exec sleep 1000'\r")
        wait_until(lambda: shows(b"42asleep"), "the command to start")
        screen.clear()
        os.write(window, b"\x03")
        wait_until(lambda: shows(b"$ "), "a prompt after Ctrl-C")
        os.write(window, b"exit $?\r")
        assert shell.wait() == 128 + signal.SIGINT
        assert termios.tcgetattr(device) == cooked
    finally:
        shell.kill()
        os.close(window)
        os.close(device)
